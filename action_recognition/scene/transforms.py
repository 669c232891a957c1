"""A tree of coordinate frames over time. It needs no ROS, so bags and nodes share it."""

import math
from bisect import bisect_left
from dataclasses import dataclass, field

from action_recognition.base.readings import SECOND, Quaternion, Transform, Vector
from action_recognition.tracking.tracker import REWIND, is_valid
from action_recognition.tracking.vectors import add, between, difference, rotate

MAX_WAIT = 5 * SECOND // 2  # for a transform; no longer gap between two is interpolated
_HISTORY = 10 * SECOND
_MAX_SILENCE = 60 * SECOND  # after which a moving frame makes room for new ones
_MAX_SAMPLES = 20_000
_FEW_FRAMES, _MAX_FRAMES = 50, 2000
_WORLD_FRAMES = ("odom", "map", "world", "earth")  # REP 105: these do not move with a robot


def is_world_frame(frame: str) -> bool:
    name = frame.rpartition("/")[2].casefold()
    return any(part in _WORLD_FRAMES for part in name.split("_"))


@dataclass
class _Link:
    parent: str
    static: bool
    implied: bool
    heard: int = 0  # the last stamp that was added
    stamps: list[int] = field(default_factory=list)
    poses: list[tuple[Vector, Quaternion]] = field(default_factory=list)

    def pose_at(self, stamp: int) -> tuple[Vector, Quaternion] | None:
        if self.static:
            return self.poses[-1]
        after = bisect_left(self.stamps, stamp)
        if after < len(self.stamps) and self.stamps[after] == stamp:
            return self.poses[after]
        if not 0 < after < len(self.stamps):
            return None
        start, end = self.stamps[after - 1 : after + 1]
        if end - start > MAX_WAIT:
            return None
        share = (stamp - start) / (end - start)
        (here, turn), (there, next_turn) = self.poses[after - 1 : after + 1]
        # q and -q are the same rotation; blending the nearer of them takes the short way round.
        sign = math.copysign(1, sum(a * b for a, b in zip(turn, next_turn, strict=True)))
        x, y, z, w = (a + share * (sign * b - a) for a, b in zip(turn, next_turn, strict=True))
        return between(here, there, share), (x, y, z, w)

    def starts_after(self, stamp: int) -> bool:
        return not self.static and bool(self.stamps) and self.stamps[0] > stamp

    def may_yet_reach(self, stamp: int) -> bool:
        if self.static:
            return False
        # Far ahead of the stamp, the link may be about to follow a jump back.
        return not self.stamps or self.stamps[-1] < stamp or self.stamps[0] - stamp >= MAX_WAIT


class FrameTree:
    def __init__(self) -> None:
        self.version = 0  # grows whenever the shape of the tree changes
        self._links: dict[str, _Link] = {}

    @property
    def frames(self) -> list[str]:
        return sorted({*self._links, *(link.parent for link in self._links.values())})

    def add(self, transform: Transform) -> bool:
        """Whether it was taken: invalid ones, and those that would close a loop, are not."""
        parent, child, stamp, translation, rotation, static, _, implied = transform
        if not child or not is_valid(translation) or not 0.5 < math.hypot(*rotation) < 2:
            return False
        link = self._links.get(child)
        if link and implied and not link.implied:
            return False
        if not link or (link.parent, link.static) != (parent, static):
            if child in self.ancestry(parent):
                return False
            self._make_room(None if static else stamp)
            link = self._links[child] = _Link(parent, static, implied)
            self.version += 1
        link.implied, link.heard = implied, stamp
        stamps = link.stamps
        if stamps and (static or stamp < stamps[-1] - REWIND):
            stamps.clear()
            link.poses.clear()
        place = bisect_left(stamps, stamp)
        if stamps[place : place + 1] != [stamp]:
            stamps.insert(place, stamp)
            link.poses.insert(place, (translation, rotation))
        if stamps[-1] - stamps[0] > 2 * _HISTORY or len(stamps) > _MAX_SAMPLES:
            stale = max(bisect_left(stamps, stamps[-1] - _HISTORY), len(stamps) - _MAX_SAMPLES // 2)
            del stamps[:stale], link.poses[:stale]
        return True

    def rewind(self, stamp: int) -> None:
        """Time has jumped back to `stamp`: forget the links that are still on the old clock."""
        for link in self._links.values():
            if not link.static and link.heard - stamp > MAX_WAIT:
                link.stamps.clear()
                link.poses.clear()

    def ancestry(self, frame: str) -> list[str]:
        """From `frame` up to its root."""
        chain = [frame]
        while link := self._links.get(chain[-1]):
            chain.append(link.parent)
        return chain

    def mount(self, frame: str) -> str:
        """The frame whose motion carries `frame`: the nearest moving one, or else itself."""
        moving = (each for each in self.ancestry(frame)[:-1] if not self._links[each].static)
        return next(moving, frame)

    def anchor(self, frame: str) -> str:
        """The nearest frame at or above `frame` that does not move with a robot.

        That is odom rather than map, since localization makes map → odom jump.
        """
        anchor = frame
        for each in self.ancestry(frame)[:-1]:
            if is_world_frame(each):
                break
            if not self._links[each].static:
                anchor = self._links[each].parent
        return anchor

    def common(self, first: str, second: str) -> str | None:
        """The nearest frame that both descend from."""
        above = self.ancestry(second)
        return next((frame for frame in self.ancestry(first) if frame in above), None)

    def convert(self, position: Vector, source: str, target: str, stamp: int) -> Vector | None:
        """None if the frames are not connected at `stamp`."""
        if (route := self._route(source, target)) is None:
            return None
        for link, is_upward in route:
            if (pose := link.pose_at(stamp)) is None:
                return None
            translation, (x, y, z, w) = pose
            if is_upward:
                position = add(rotate(position, (x, y, z, w)), translation)
            else:
                position = rotate(difference(position, translation), (-x, -y, -z, w))
        return position

    def may_yet_connect(self, source: str, target: str, stamp: int) -> bool:
        """Whether transforms that are still to come could reach `stamp`."""
        route = self._route(source, target)
        return route is None or any(link.may_yet_reach(stamp) for link, _ in route)

    def starts_after(self, source: str, target: str, stamp: int) -> bool:
        """Whether the frames are connected, but not as early as `stamp`."""
        return any(link.starts_after(stamp) for link, _ in self._route(source, target) or ())

    def _route(self, source: str, target: str) -> list[tuple[_Link, bool]] | None:
        if (top := self.common(source, target)) is None:
            return None
        up, down = self.ancestry(source), self.ancestry(target)
        route = [(self._links[frame], True) for frame in up[: up.index(top)]]
        return route + [(self._links[frame], False) for frame in reversed(down[: down.index(top)])]

    def _make_room(self, now: int | None) -> None:
        """People come and go, and so do their frames."""
        links = self._links
        if now is not None and len(links) > _FEW_FRAMES:
            for frame, link in list(links.items()):
                if not link.static and abs(now - link.heard) > _MAX_SILENCE:
                    del links[frame]
        if len(links) >= _MAX_FRAMES:
            ranked = sorted(links, key=lambda frame: (links[frame].static, links[frame].heard))
            for frame in ranked[: _MAX_FRAMES // 2]:
                del links[frame]
