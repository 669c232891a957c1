"""Between the stages' plain values and this package's messages.

Making a message costs more than filling it, so the nodes fill one again for every step.
"""

from array import array
from typing import Any

import numpy as np

from action_recognition import msg
from action_recognition.arbiter.hypotheses import Hypothesis
from action_recognition.arbiter.outputs import ActionEvent, FusedHypothesis
from action_recognition.arbiter.verdicts import Verdict, Vote
from action_recognition.base.readings import SECOND, Vector
from action_recognition.qtc.calculus import Measures, parse, spell
from action_recognition.qtc.episodes import Ending
from action_recognition.qtc.states import QtcState, Step
from action_recognition.recognizers.protocol import ONGOING

ARBITER = "arbiter"


def stamp_of(time: Any) -> int:
    return int(time.sec * SECOND + time.nanosec)


def set_time(time: Any, stamp: int) -> None:
    time.sec, time.nanosec = divmod(stamp, SECOND)


def set_point(point: Any, position: Vector) -> None:
    point.x, point.y, point.z = position


def fill_state(message: Any, state: QtcState) -> Any:
    _set_step(message, state.step)
    message.header.frame_id = state.frame
    message.state, message.state_id = spell(state.symbols), state.state_id
    for name, value in zip(Measures._fields, state.measures, strict=True):
        setattr(message, name, value)
    set_point(message.trajector, state.trajector)
    set_point(message.landmark, state.landmark)
    message.pause, message.compressed = state.pause, state.compressed
    message.delay = state.delay / SECOND
    message.ending, message.problem = int(state.ending), state.problem
    return message


def read_state(message: Any) -> QtcState:
    trajector, landmark = message.trajector, message.landmark
    return QtcState(
        _step_of(message),
        message.state_id,
        parse(message.state),
        Measures._make([getattr(message, name) for name in Measures._fields]),
        (trajector.x, trajector.y, trajector.z),
        (landmark.x, landmark.y, landmark.z),
        message.header.frame_id,
        message.pause,
        message.compressed,
        Ending(message.ending),
        message.problem,
        round(message.delay * SECOND),
    )


def fill_hypothesis(message: Any, hypothesis: Hypothesis, horizon: int) -> Any:
    message = message if hypothesis.labels else msg.Hypothesis()
    _set_step(message, hypothesis.step)
    message.recognizer = hypothesis.recognizer
    if not hypothesis.labels:
        return message
    row, probabilities = hypothesis.belief(horizon)
    message.label = Vote(hypothesis.labels, hypothesis.evidence[row]).best(ONGOING)
    message.best = hypothesis.labels[int(probabilities.argmax())]
    message.confidence = float(probabilities.max())
    message.start_step = hypothesis.starts[row]
    message.labels = hypothesis.labels
    message.probabilities = array("d", probabilities.tobytes())
    message.starts = array("I", hypothesis.starts)
    message.evidence = array("d", hypothesis.evidence.tobytes())
    return message


def read_hypothesis(message: Any) -> Hypothesis:
    labels, starts = tuple(message.labels), message.starts.tolist()
    evidence = np.frombuffer(message.evidence).reshape(len(starts), 2, len(labels))
    return Hypothesis(_step_of(message), message.recognizer, labels, starts, evidence)


def fill_fused(message: Any, fused: FusedHypothesis) -> Any:
    _set_step(message, fused.step)
    verdict = fused.verdict
    message.recognizer = ARBITER
    message.label, message.best, message.confidence = verdict[:3]
    message.start_step = fused.start_index
    message.labels = fused.labels
    message.probabilities = array("d", verdict.probabilities)
    return message


def read_fused(message: Any) -> FusedHypothesis:
    verdict = Verdict(message.label, message.best, message.confidence, tuple(message.probabilities))
    return FusedHypothesis(_step_of(message), message.start_step, tuple(message.labels), verdict)


_EVENT_TIMES = ("start", "end", "decided")
_EVENT_VALUES = tuple(
    name for name in ActionEvent._fields if name not in (*_EVENT_TIMES, "trajector", "landmark")
)


def event_message(event: ActionEvent) -> Any:
    message = msg.ActionEvent(**{name: getattr(event, name) for name in _EVENT_VALUES})
    set_time(message.start, event.start)
    set_time(message.end, event.end)
    set_time(message.header.stamp, event.decided)
    return message


def read_event(message: Any) -> ActionEvent:
    values = {name: getattr(message, name) for name in _EVENT_VALUES}
    start, end, decided = map(stamp_of, (message.start, message.end, message.header.stamp))
    event = ActionEvent(**values, start=start, end=end, decided=decided)
    return event._replace(missing=tuple(event.missing))


def _set_step(message: Any, step: Step) -> None:
    message.pair, message.track, message.episode, message.step, stamp = step[:5]
    message.revision = step.revision
    set_time(message.header.stamp, stamp)


def _step_of(message: Any) -> Step:
    stamp = stamp_of(message.header.stamp)
    return Step(message.pair, message.track, message.episode, message.step, stamp, message.revision)
