"""How long work shows that it is getting on."""

from collections.abc import Iterable
from typing import Protocol, TypeVar

Item = TypeVar("Item")


class Progress(Protocol):
    def __call__(self, items: Iterable[Item], title: str, /) -> Iterable[Item]:
        """Pass `items` through."""


def silent(items: Iterable[Item], title: str, /) -> Iterable[Item]:
    return items
