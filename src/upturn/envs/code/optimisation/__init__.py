"""Heuristics and training scripts, scored by the quality of what they lead to."""
