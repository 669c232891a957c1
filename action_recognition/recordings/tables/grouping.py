"""Decides which rows of a trial table belong to the same trial."""

from array import array
from dataclasses import dataclass, field
from typing import NamedTuple

from action_recognition.recordings.tables.sheets import Sheet


class Identity(NamedTuple):
    name: str
    subject: str
    label: str


@dataclass
class Group:
    """One trial's rows, packed: a Python object for each number would take four times the room."""

    identity: Identity
    stamps: "array[int]" = field(default_factory=lambda: array("q"))
    coordinates: "array[float]" = field(default_factory=lambda: array("d"))


class Grouping:
    """Rows with a trial name gather under it; the others form runs of equal subject and label."""

    def __init__(self, sheet: Sheet) -> None:
        self.groups: list[Group] = []
        self._sheet = sheet
        self._named: dict[Identity, Group] = {}
        self._current: Group | None = None

    def group_of(self, identity: Identity, stamp: int) -> Group:
        current = self._current
        if current is not None and _continues(current.identity, identity):
            return current
        if current is not None:
            self._check_change(current, identity, stamp)
        group = self._named.get(identity)
        if group is None:
            group = Group(identity)
            self.groups.append(group)
            if identity.name:
                self._named[identity] = group
        elif stamp <= group.stamps[0] < group.stamps[-1]:
            raise self._sheet.error(
                f"trial {identity.name!r} starts a second time. Give each trial a name of its own"
            )
        self._current = group
        return group

    def _check_change(self, current: Group, new: Identity, stamp: int) -> None:
        old = current.identity
        if bool(old.name) != bool(new.name):
            raise self._sheet.error(
                f"trial {old.name or new.name!r} is next to rows with no trial name. "
                "Fill in the trial column"
            )
        # Where time starts again, the name is merely reused, as when each label counts from 1.
        same_name = new.name and (old.name, old.subject) == (new.name, new.subject)
        if same_name and stamp > current.stamps[-1]:
            raise self._sheet.error(
                f"the label of trial {new.name!r} changes from {old.label!r} to {new.label!r}. "
                "Give each trial one label and a name of its own, or remove the trial column "
                "to cut wherever the label changes"
            )


def _continues(old: Identity, new: Identity) -> bool:
    """Within a named trial an empty cell repeats the one above, as merged cells are saved."""
    if old == new:
        return True
    return bool(old.name) and all(cell in ("", above) for above, cell in zip(old, new, strict=True))
