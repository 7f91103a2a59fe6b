"""Measuring policies: playing held-out tasks, statistics, the rule for promotion and the report."""
