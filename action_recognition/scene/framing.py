"""Brings the two objects of one pair into one frame, each fix at its own stamp."""

from collections import deque
from typing import NamedTuple

from action_recognition.problems import Problems
from action_recognition.scene.inputs import Pair
from action_recognition.scene.transforms import MAX_WAIT, FrameTree
from action_recognition.tracking.readings import Fix
from action_recognition.tracking.trials import LANDMARK, TRAJECTOR

ANY_FRAME = "*"  # of a fixed point that was given without one
_MAX_WAITING = 5000
_ROLES = (LANDMARK, TRAJECTOR)


class Stream(NamedTuple):
    """Two particular objects."""

    pair: str
    trajector: str = ""  # track ids, where a source reports many objects
    landmark: str = ""

    @property
    def track(self) -> str:
        return ",".join(filter(None, self[1:]))


class Framed(NamedTuple):
    stream: Stream
    role: str
    fix: Fix


class PairFraming:
    """A fix waits for its transform. Positions in unconnected frames are never passed on."""

    def __init__(
        self, pair: Pair, stream: Stream, tree: FrameTree, fixed_frame: str, problems: Problems
    ) -> None:
        self.dropped = 0
        self._pair, self._stream, self._tree, self._problems = pair, stream, tree, problems
        self._fixed_frame = fixed_frame.lstrip("/")
        self._frames: dict[str, str] = {}
        self._waiting: dict[str, deque[Fix]] = {role: deque() for role in _ROLES}
        self._last_landmark: Fix | None = None
        self._target: str | None = None
        self._version = -1

    @property
    def is_waiting(self) -> bool:
        return any(self._waiting.values())

    @property
    def frames(self) -> set[str]:
        return set(self._frames.values()) - {ANY_FRAME}

    def push(self, role: str, fix: Fix) -> list[Framed]:
        waiting = self._waiting[role]
        if role == LANDMARK:
            self._last_landmark = fix
        if self._frames.get(role) != fix.frame:
            self._frames[role] = fix.frame
            self._version = -1
        elif (
            fix.frame == self._target
            and self._version == self._tree.version
            and not self.is_waiting
        ):
            return [Framed(self._stream, role, fix)]
        waiting.append(fix)
        return self.release()

    def release(self, *, at_end: bool = False) -> list[Framed]:
        """Pass on the fixes whose transforms are known, and drop those that waited in vain."""
        if self._version != self._tree.version:
            self._retarget()
        framed = []
        for role, waiting in self._waiting.items():
            while waiting:
                if fix := self._converted(waiting[0]):
                    framed.append(Framed(self._stream, role, fix))
                    self._problems.report(f"frames {self._pair.name} {role}", "")
                elif not self._must_drop(role, at_end=at_end):
                    break
                waiting.popleft()
        return framed

    def _retarget(self) -> None:
        self._version = self._tree.version
        if len(self._frames) < len(_ROLES):
            return
        anchors = [self._tree.anchor(frame) for frame in sorted(self.frames)]
        target = self._fixed_frame or self._tree.common(anchors[0], anchors[-1])
        if target != self._target and self._last_landmark and not self._waiting[LANDMARK]:
            self._waiting[LANDMARK].append(self._last_landmark)  # it may never be published again
        self._target = target

    def _converted(self, fix: Fix) -> Fix | None:
        if self._target is None:
            return None
        if fix.frame in (self._target, ANY_FRAME):
            return fix._replace(frame=self._target)
        position = self._tree.convert(fix.position, fix.frame, self._target, fix.stamp)
        return position and fix._replace(position=position, frame=self._target)

    def _must_drop(self, role: str, *, at_end: bool) -> bool:
        waiting = self._waiting[role]
        oldest = waiting[0]
        has_waited = abs(waiting[-1].stamp - oldest.stamp) > MAX_WAIT or len(waiting) > _MAX_WAITING
        if self._target is None:
            is_hopeless = False
        else:
            is_hopeless = not self._tree.may_yet_connect(oldest.frame, self._target, oldest.stamp)
        # A latched landmark outlasts a silence.
        is_over = at_end and (role == TRAJECTOR or len(waiting) > 1)
        if not (has_waited or is_hopeless or is_over):
            return False
        self.dropped += 1
        is_connected = (
            self._target is not None and self._tree.common(oldest.frame, self._target) is not None
        )
        if len(self._frames) == len(_ROLES) and (has_waited or not is_connected):
            self._problems.report(
                f"frames {self._pair.name} {role}", self._describe(role, is_connected)
            )
        return True

    def _describe(self, role: str, is_connected: bool) -> str:
        names = {
            each: f"{self._pair.source(each).name} (frame {self._frames[each]!r})"
            for each in _ROLES
        }
        if is_connected:
            return (
                f"{names[role]} has stamps for which TF has no transform to {self._target!r}. "
                "Check that TF is still published, and on the same clock."
            )
        between = (
            f"{names[role]} and the fixed frame {self._target!r}"
            if self._fixed_frame
            else f"{names[TRAJECTOR]} and {names[LANDMARK]}"
        )
        return (
            f"No transform connects {between}, so the positions are not compared. Publish that "
            "transform or the odometry, or give both objects in one frame."
        )
