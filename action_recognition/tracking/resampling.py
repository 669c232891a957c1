"""Puts unevenly timed positions on a grid of stamps."""

from action_recognition.base.readings import Vector
from action_recognition.tracking.vectors import ORIGIN, add, between


class Resampler:
    """Gives, at each multiple of `period`, the mean position over the period before it.

    The path between fixes is straight. Taking the mean uses every fix of a fast tracker and is
    the same for a slow one. The grid is absolute, so all objects share it.
    """

    def __init__(self, period: int, stamp: int, position: Vector) -> None:
        self.position = position
        self._period = period
        self._stamp = stamp
        # The mean is kept as an offset from an anchor, so that a still object is exactly still.
        self._anchor = position
        self._offset = ORIGIN
        self._first_tick = -(-stamp // period) + 1
        self._boundary = (stamp // period + 1) * period  # the next on the grid

    def push(self, stamp: int, position: Vector) -> list[tuple[int, Vector]]:
        """Return the (tick, position) pairs that this fix completes."""
        samples = []
        while (boundary := self._boundary) <= stamp:
            share = (boundary - self._stamp) / (stamp - self._stamp)
            self._move_to(boundary, between(self.position, position, share))
            if (tick := boundary // self._period) >= self._first_tick:
                samples.append((tick, add(self._anchor, self._offset)))
            self._anchor, self._offset = self.position, ORIGIN
            self._boundary += self._period
        self._move_to(stamp, position)
        return samples

    def shift(self, offset: Vector) -> None:
        """Move the past along with a relocated object."""
        self.position = add(self.position, offset)
        self._anchor = add(self._anchor, offset)

    def _move_to(self, stamp: int, position: Vector) -> None:
        weight = (stamp - self._stamp) / self._period
        old, anchor, offset = self.position, self._anchor, self._offset
        self._offset = (
            offset[0] + weight * ((old[0] + position[0]) / 2 - anchor[0]),
            offset[1] + weight * ((old[1] + position[1]) / 2 - anchor[1]),
            offset[2] + weight * ((old[2] + position[2]) / 2 - anchor[2]),
        )
        self._stamp, self.position = stamp, position
