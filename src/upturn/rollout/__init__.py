"""Playing episodes: agents control one, explorers choose which to play, and the runner plays them."""
