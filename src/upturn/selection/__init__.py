"""What is trained on: curricula choose tasks before a step, and selectors choose groups after it."""
