"""Labels. They are short enough for the narrowest control, and say nothing about each other."""

SECTIONS: tuple[str, ...] = (
    *("Garden", "Music", "Travel", "Sport", "Health", "Bank", "Games", "Photos", "Books", "Films", "Maps", "Shop"),
    *("News", "Mail", "Work", "School", "Pets", "Cars", "Food", "Tools", "Notes", "Radio", "Art", "Jobs"),
)
FOLDERS: tuple[str, ...] = ("Recent", "Saved", "Shared", "Local", "Drafts", "Old", "Daily", "Extra")
PAGES: tuple[str, ...] = (
    *("Apple", "Bell", "Boat", "Bread", "Chair", "Clock", "Cloud", "Coat", "Desk", "Door", "Drum", "Fish"),
    *("Flag", "Fork", "Frog", "Gift", "Glass", "Hat", "Horse", "Key", "Kite", "Lamp", "Leaf", "Lion"),
    *("Milk", "Moon", "Nest", "Owl", "Pen", "Rain", "Ring", "Rose", "Salt", "Star", "Tent", "Wolf"),
)
