"""Turns transforms into the fixes of sources named `tf:FRAME`."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from itertools import product

from action_recognition.base.readings import TIMELESS, Fix, Transform
from action_recognition.scene.inputs import Source
from action_recognition.scene.transforms import FrameTree
from action_recognition.tracking.vectors import ORIGIN


class FrameSources:
    """A frame is seen whenever the link that carries it is, so it has that link's rate."""

    def __init__(self, sources: Sequence[Source], tree: FrameTree) -> None:
        self._sources = [source for source in sources if source.frame]
        self._tree = tree
        self._version = -1
        self._carried: dict[str, list[tuple[Source, str]]] = {}

    def fixes(self, transform: Transform) -> list[Fix]:
        """Call this once the tree has taken `transform`."""
        if not self._sources:
            return []
        fixes = self._survey() if self._version != self._tree.version else []
        parent, child, stamp = transform[:3]
        for source, frame in self._carried.get(child, ()):
            if position := self._tree.convert(ORIGIN, frame, parent, stamp):
                track = frame if source.is_pattern else ""
                fixes.append(Fix(source.name, stamp, position, parent, transform.received, track))
        return fixes

    def _survey(self) -> list[Fix]:
        """Find the link that carries each frame. A root such as `map` has none: it gets one fix."""
        self._version = self._tree.version
        self._carried = {}
        roots = []
        for frame, source in product(self._tree.frames, self._sources):
            if frame != source.frame and not (
                source.is_pattern and fnmatchcase(frame, source.frame)
            ):
                continue
            self._carried.setdefault(self._tree.mount(frame), []).append((source, frame))
            if self._tree.ancestry(frame) == [frame] and not source.is_pattern:
                roots.append(Fix(source.name, TIMELESS, ORIGIN, frame))
        return roots
