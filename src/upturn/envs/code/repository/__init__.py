"""Bugs in a folder of code that has a test command."""
