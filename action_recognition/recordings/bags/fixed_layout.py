"""Reads stamped positions, the bulk of long bags, without building a message for each."""

import struct
from collections.abc import Callable

from action_recognition.base.readings import SECOND, Fix, Reading

# In each, the position follows the header.
SHORTCUT_TYPES = (
    "geometry_msgs/msg/PoseStamped",
    "geometry_msgs/msg/PointStamped",
    "geometry_msgs/msg/PoseWithCovarianceStamped",
)
_LITTLE_ENDIAN_CDR = b"\0\1\0\0"
_FRAME = 12  # bytes ahead of the frame's length and name


class PositionShortcut:
    """Unpacks the messages of one topic that are laid out like one that `read_fully` has read.

    That one proves the layout, so any other encoding or definition still takes the long way.
    """

    def __init__(self, read_fully: Callable[[bytes, int], list[Reading]]) -> None:
        self._read_fully = read_fully
        self._layout = struct.Struct("")
        self._proof: tuple[bytes, str, str] | None = None  # the frame's bytes, source and frame

    def __call__(self, data: bytes, received: int) -> list[Reading]:
        if fix := self._unpack(data, received):
            return [fix]
        readings = self._read_fully(data, received)
        self._proof = None
        if len(readings) == 1 and data.startswith(_LITTLE_ENDIAN_CDR):
            self._learn_from(data, received, readings[0])
        return readings

    def _unpack(self, data: bytes, received: int) -> Fix | None:
        if self._proof is None or len(data) != self._layout.size:
            return None
        known_frame, source, name = self._proof
        encoding, seconds, nanoseconds, frame, x, y, z = self._layout.unpack(data)
        # A position of zeros may stand for a lost object; only the rotation tells.
        if frame != known_frame or encoding != _LITTLE_ENDIAN_CDR or not (x or y or z):
            return None
        return Fix(source, seconds * SECOND + nanoseconds, (x, y, z), name, received)

    def _learn_from(self, data: bytes, received: int, expected: Reading) -> None:
        frame = 4 + int.from_bytes(data[_FRAME : _FRAME + 4], "little")
        padding = -frame % 8
        rest = len(data) - _FRAME - frame - padding - 24
        if rest >= 0 and isinstance(expected, Fix):
            self._layout = struct.Struct(f"<4siI{frame}s{padding}x3d{rest}x")
            self._proof = data[_FRAME : _FRAME + frame], expected.source, expected.frame
            if self._unpack(data, received) != expected:
                self._proof = None
