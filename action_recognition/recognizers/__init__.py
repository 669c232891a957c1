"""The models that say which action some motion is, if any."""
