"""What the arbiter says."""

from collections.abc import Sequence
from typing import NamedTuple

from action_recognition.arbiter.verdicts import Verdict
from action_recognition.qtc.states import Step


class FusedHypothesis(NamedTuple):
    """What is being done at one step."""

    step: Step
    start_index: int
    labels: Sequence[str]  # those of the verdict's probabilities
    verdict: Verdict


class ActionEvent(NamedTuple):
    """An action that is under way or, if `final`, over. Every early event gets a final one."""

    pair: str
    track: str
    episode: int
    number: int  # within the episode; the same for an action's early and final event
    final: bool
    label: str
    best: str
    confidence: float
    start: int
    end: int
    decided: int  # on the stamps' clock, with any wait for a rest
    revision: str
    interrupted: bool = False  # tracking ended before the objects came to rest
    missing: tuple[str, ...] = ()  # recognizers that were late or dead
    lost_steps: int = 0  # of the episode so far, that never reached the arbiter
    problem: str = ""  # why the motion cannot be compared with the demonstrations
    trajector: str = ""  # the objects' names
    landmark: str = ""
