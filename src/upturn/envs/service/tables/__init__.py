"""Tools, tasks and checkers for any SQLite database, derived from its schema."""
