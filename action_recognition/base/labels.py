"""The names of actions."""

import unicodedata

from action_recognition.base.errors import InputError

UNKNOWN = "unknown"
MAX_LABELS = 256
_MAX_LENGTH = 200


def clean_label(text: str) -> str:
    """The label as it is stored: the same however its accents were typed."""
    label = unicodedata.normalize("NFC", text).strip()
    if not label or len(label) > _MAX_LENGTH:
        raise InputError(f"A label needs 1 to {_MAX_LENGTH} characters, and has {len(label)}.")
    if any(character == "\0" or unicodedata.category(character) == "Cs" for character in label):
        raise InputError(f"The label {label!a} is not valid text. Type it in UTF-8.")
    return label


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'s' * (count != 1)}"
