"""The error that users are meant to read."""


class InputError(Exception):
    """A file, topic or option cannot be used. The message names it, the cause and the remedy."""
