"""Notices that the two topics of a pair are stamped by different clocks."""

from action_recognition.problems import Problems
from action_recognition.scene.inputs import Pair
from action_recognition.tracking.readings import SECOND
from action_recognition.tracking.trials import TRAJECTOR

_MAX_SKEW = 5 * SECOND // 2  # less cannot be told from latency
_ROUNDS = 10


class ClockCheck:
    """Compares stamps whenever the landmark speaks just after the trajector."""

    def __init__(self, pair: Pair, problems: Problems) -> None:
        self._pair, self._problems = pair, problems
        self._trajector: int | None = None
        self._landmark: int | None = None
        self._rounds_apart = 0

    def push(self, role: str, stamp: int) -> None:
        if role == TRAJECTOR:
            self._trajector = stamp
            return
        trajector, self._trajector = self._trajector, None
        is_new, self._landmark = stamp != self._landmark, stamp
        if trajector is None or not is_new:
            return
        skew = trajector - stamp
        if abs(skew) <= _MAX_SKEW:
            if self._rounds_apart >= _ROUNDS:
                self._problems.report(f"clocks {self._pair.name}", "")
            self._rounds_apart = 0
            return
        self._rounds_apart += 1
        if self._rounds_apart == _ROUNDS:
            self._problems.report(
                f"clocks {self._pair.name}",
                f"The stamps of {self._pair.trajector.name} are {abs(skew) / SECOND:.1f} s "
                f"{'ahead of' if skew > 0 else 'behind'} those of {self._pair.landmark.name}, so "
                "their clocks differ. Synchronize the computers, and check use_sim_time.",
            )

    @property
    def is_skewed(self) -> bool:
        return self._rounds_apart >= _ROUNDS
