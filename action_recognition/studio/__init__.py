"""A browser page in which to teach, watch and record."""
