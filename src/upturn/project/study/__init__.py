"""`upturn study`: recipes, seeds and params side by side, each run as a DVC experiment."""
