"""The models that score a sequence of QTC states for each known action."""
