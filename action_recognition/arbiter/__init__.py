"""Fusion of the recognizers' evidence, rejection, and action events."""
