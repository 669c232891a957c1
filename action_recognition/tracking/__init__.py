"""From measured poses to evenly timed samples of a pair of objects."""
