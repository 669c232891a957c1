"""What trackers report, free of ROS. Times are integer nanoseconds."""

from typing import NamedTuple, TypeAlias

SECOND = 1_000_000_000

Vector: TypeAlias = tuple[float, float, float]
Quaternion: TypeAlias = tuple[float, float, float, float]  # x, y, z, w


class Fix(NamedTuple):
    """One measured position of one object. NaN coordinates mean that it was not seen."""

    source: str
    stamp: int
    position: Vector
    frame: str = ""
    received: int | None = None


class Transform(NamedTuple):
    """The pose of frame `child` in frame `parent`."""

    parent: str
    child: str
    stamp: int
    translation: Vector
    rotation: Quaternion
    static: bool = False
    received: int | None = None


Reading: TypeAlias = Fix | Transform
