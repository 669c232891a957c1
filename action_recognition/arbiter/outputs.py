"""What the recognizers and the arbiter say."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from action_recognition.arbiter.verdicts import Verdict
from action_recognition.base.arrays import Floats, Ints
from action_recognition.base.labels import UNKNOWN
from action_recognition.qtc.states import Step
from action_recognition.qtc.steps import Steps
from action_recognition.recognizers.protocol import NO_ACTION, NOW

ARBITER = "arbiter"


class Hypothesis(NamedTuple):
    """What a recognizer, or the arbiter, believes at one step. With no labels, it abstains."""

    step: Step
    recognizer: str
    labels: Sequence[str] = ()  # those of the verdict's probabilities
    verdict: Verdict = Verdict()
    start_index: int = 0  # the step at which the arbiter takes the action to have begun


class Beliefs(NamedTuple):
    """What a recognizer, or the arbiter, believes at each step of one block."""

    serial: int  # of the block
    recognizer: str
    labels: Sequence[str]  # none if it abstains
    probabilities: Floats  # (steps, TENSES, 1 + labels), as `Filter.advance` gives them
    starts: Ints | None = None  # (steps,), the arbiter's

    def hypotheses(self, steps: Steps) -> Iterator[Hypothesis]:
        """One by one. At rest there is one only while an action is believed in."""
        labels = tuple(label for label in self.labels if label != UNKNOWN)
        for row, run, place in steps.rows():
            now = self.probabilities[row, NOW].tolist()
            verdict = Verdict.of(self.labels, now, now[NO_ACTION])
            if verdict.label != UNKNOWN or not steps.seen.rested[row]:
                start = 0 if self.starts is None else int(self.starts[row])
                step = Step.at(run, place, steps.revision)
                yield Hypothesis(step, self.recognizer, labels, verdict, start)


class ActionEvent(NamedTuple):
    """An action that is under way or, if `final`, over. Every early event gets a final one."""

    pair: str
    track: str
    episode: int
    number: int  # within the episode; the same for all the events of one action
    final: bool
    label: str
    best: str
    confidence: float
    start: int
    end: int
    decided: int  # on the stamps' clock
    revision: str
    interrupted: bool = False  # tracking ended before the objects came to rest
    missing: tuple[str, ...] = ()  # recognizers that were late or dead
    lost_steps: int = 0  # since tracking began, that never reached the arbiter
    problem: str = ""  # why the motion cannot be compared with the demonstrations
    trajector: str = ""  # the objects' names
    landmark: str = ""
