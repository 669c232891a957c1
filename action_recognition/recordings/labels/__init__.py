"""Labelled spans, and the trials that they cut out of a recording."""
