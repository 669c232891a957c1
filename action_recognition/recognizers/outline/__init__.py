"""Compares the outline of a whole motion with those of the demonstrations."""
