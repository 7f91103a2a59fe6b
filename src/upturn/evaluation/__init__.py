"""Measuring policies: statistics, summaries and the grading of written answers."""
