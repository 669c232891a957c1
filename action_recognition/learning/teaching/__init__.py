"""Changes a model that is in use."""
