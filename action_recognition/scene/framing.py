"""Brings the two objects of one pair into one frame, each fix at its own stamp."""

from collections import deque
from typing import NamedTuple

from action_recognition.base.problems import Problems
from action_recognition.base.readings import TIMELESS, Fix
from action_recognition.base.trials import LANDMARK, TRAJECTOR
from action_recognition.scene.inputs import Pair, Stream
from action_recognition.scene.transforms import MAX_WAIT, FrameTree
from action_recognition.tracking.tracker import REWIND, is_valid

ANY_FRAME = "*"  # of a fixed point that was given without one
_MAX_WAITING = 5000
_FEW_DROPS = 30  # so many in a row are lost where TF starts, stops or jumps back
_ROLES = (LANDMARK, TRAJECTOR)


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
        self._drops = dict.fromkeys(_ROLES, 0)  # in a row
        self._last: dict[str, Fix] = {}
        # A landmark that rests in a frame of its own, and is converted anew at every moment.
        self._place: Fix | None = None
        self._waits: tuple[Fix, int] | None = None  # a landmark's fix, and since when
        self._target: str | None = None
        self._version = -1

    @property
    def is_waiting(self) -> bool:
        return bool(self._waiting[TRAJECTOR] or self._waiting[LANDMARK])

    @property
    def frames(self) -> set[str]:
        return set(self._frames.values()) - {ANY_FRAME}

    def push(self, role: str, fix: Fix) -> list[Framed]:
        if not is_valid(fix.position):  # its frame may be as void as its position
            if self._target is None or self._waiting[role]:
                self.dropped += 1
                return []
            return [Framed(self._stream, role, fix._replace(frame=self._target))]
        last, self._last[role] = self._last.get(role), fix
        if role == LANDMARK:
            self._place = None
        elif self._place:
            self._waiting[LANDMARK].append(
                self._place._replace(stamp=fix.stamp, received=fix.received)
            )
        if last is None or last.frame != fix.frame:
            self._frames[role] = fix.frame
            self._version = -1
        elif fix.frame != self._target:
            if fix.stamp < last.stamp - REWIND:
                self._tree.rewind(fix.stamp)
        elif self._version == self._tree.version and not self.is_waiting:
            return [Framed(self._stream, role, fix)]
        self._waiting[role].append(fix)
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
                    self._drops[role] = 0
                    self._problems.report(f"frames {self._pair.name} {role}", "")
                elif role == LANDMARK and self._is_place(waiting[0]):
                    self._place = waiting[0]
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
        if target != self._target and not self._waiting[LANDMARK]:
            self._waiting[LANDMARK].append(self._last[LANDMARK])  # it may never be published again
        self._target = target

    def _is_place(self, fix: Fix) -> bool:
        """Whether the landmark's only fix is older than TF, and yet says where it is now."""
        if fix is not self._last[LANDMARK] or self._target is None:
            return False
        is_lasting = fix.stamp == TIMELESS or self._tree.anchor(fix.frame) == fix.frame
        return is_lasting and self._tree.starts_after(fix.frame, self._target, fix.stamp)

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
        target = self._target
        is_hopeless = target is not None and not self._tree.may_yet_connect(
            oldest.frame, target, oldest.stamp
        )
        # A latched landmark outlasts a silence.
        is_over = at_end and (role == TRAJECTOR or len(waiting) > 1)
        must_drop = has_waited or is_hopeless or is_over
        self.dropped += must_drop
        self._drops[role] += must_drop
        if len(self._frames) == len(_ROLES):
            is_connected = (
                target is not None and self._tree.common(oldest.frame, target) is not None
            )
            is_overdue = len(waiting) == 1 and role == LANDMARK and self._is_left_behind(oldest)
            if is_overdue or self._drops[role] > (_FEW_DROPS if is_connected else 0):
                self._problems.report(
                    f"frames {self._pair.name} {role}", self._describe(role, is_connected)
                )
        return must_drop

    def _is_left_behind(self, landmark: Fix) -> bool:
        """A latched landmark has no later fixes to show how long it has waited."""
        now = self._last[TRAJECTOR].stamp
        if self._waits is None or self._waits[0] is not landmark:
            self._waits = landmark, now
        return abs(now - self._waits[1]) > MAX_WAIT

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
