"""Looks back over a finished motion, and classifies how it went by kernel ridge regression."""
