"""Suggests what a mistyped name may have meant."""

import difflib
from collections.abc import Iterable


def likeliest(wanted: str, names: Iterable[str]) -> str:
    """A short list. A name that contains the wanted one comes first: a namespace was left out."""
    wanted = wanted.casefold().strip("/*")

    def likeness(name: str) -> float:
        name = name.casefold()
        return (wanted in name) + difflib.SequenceMatcher(None, wanted, name).ratio()

    return ", ".join(sorted(names, key=likeness, reverse=True)[:5])
