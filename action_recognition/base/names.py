"""Names that the command line and the nodes share."""

DEFAULT_NAMESPACE = "action_recognition"
