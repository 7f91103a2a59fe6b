"""TextWorld games: generated, the user's own, or built from descriptions."""
