"""Notices that the two topics of a pair are stamped by different clocks."""

from action_recognition.base.problems import Problems
from action_recognition.base.readings import SECOND
from action_recognition.base.trials import TRAJECTOR
from action_recognition.scene.inputs import Pair

_MAX_SKEW = 5 * SECOND // 2  # less cannot be told from latency
_TURNS = 20
_MIN_TIME = 3 * SECOND // 2  # when time jumps, one topic follows a little after the other


class ClockCheck:
    """Compares stamps whenever one object speaks just after the other."""

    def __init__(self, pair: Pair, problems: Problems) -> None:
        self.is_skewed = False
        self._pair, self._problems = pair, problems
        self._role = ""
        self._stamp = 0
        self._landmark: int | None = None
        self._turns_apart = 0
        self._since = 0  # the trajector's stamp at the first of them

    def push(self, role: str, stamp: int) -> None:
        if role != TRAJECTOR:
            if stamp == self._landmark:  # latched, and sent again
                return
            self._landmark = stamp
        is_turn, skew = role != self._role, stamp - self._stamp
        self._role, self._stamp = role, stamp
        if not is_turn:
            return
        if abs(skew) <= _MAX_SKEW:
            if self.is_skewed:
                self._problems.report(f"clocks {self._pair.name}", "")
            self._turns_apart, self.is_skewed = 0, False
            return
        now, skew = (stamp, skew) if role == TRAJECTOR else (stamp - skew, -skew)
        self._turns_apart += 1
        if self._turns_apart <= 2:  # the very first has nothing to compare with
            self._since = now
        if (
            not self.is_skewed
            and self._turns_apart >= _TURNS
            and abs(now - self._since) > _MIN_TIME
        ):
            self.is_skewed = True
            self._problems.report(
                f"clocks {self._pair.name}",
                f"The stamps of {self._pair.trajector.name} are {abs(skew) / SECOND:.1f} s "
                f"{'ahead of' if skew > 0 else 'behind'} those of {self._pair.landmark.name}, so "
                "their clocks differ. Synchronize the computers, and check use_sim_time.",
            )
