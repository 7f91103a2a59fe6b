"""What is trained on: curricula and horizons act before a step is played, and selectors and replay after it."""
