"""The `action-recognition` command."""
