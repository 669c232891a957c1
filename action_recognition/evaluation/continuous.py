"""Runs a model over continuous recordings, and turns its events into figures."""

from collections.abc import Collection, Iterable, Sequence

import numpy as np

from action_recognition.arbiter.outputs import ActionEvent
from action_recognition.base.labels import UNKNOWN
from action_recognition.base.readings import SECOND
from action_recognition.evaluation.events import MIN_OVERLAP, match_events
from action_recognition.evaluation.intervals import rate
from action_recognition.evaluation.loading import Continuous
from action_recognition.evaluation.results import Action, Delay, EventScores, RecordingResult
from action_recognition.model.model import Model
from action_recognition.pipeline.streams import recognize_recording
from action_recognition.recordings.labels.spans import Span
from action_recognition.recordings.streams import open_recordings

RULE = (
    "A final event is right if it has the label of a labelled span, and their intersection is at "
    f"least {MIN_OVERLAP:.0%} of their union. They are matched one to one, greatest overlap first. "
    "Any other event with a known label is false, and any other span of a taught action is missed."
)


def run_recording(model: Model, recording: Continuous, fold: str) -> RecordingResult:
    with open_recordings(recording.entry.path, recording.entry.selection) as [opened]:
        events = [x for x in recognize_recording(model, opened) if isinstance(x, ActionEvent)]
    return judge_events(events, recording, model.labels, fold)


def judge_events(
    events: Sequence[ActionEvent], recording: Continuous, taught: Collection[str], fold: str
) -> RecordingResult:
    def seconds(stamp: int) -> float:
        return (stamp - recording.start) / SECOND

    early = {_identity(event): event for event in events if not event.final}

    def action(outcome: str, event: ActionEvent | None, span: Span | None) -> Action:
        first = early.get(_identity(event)) if event and span else None
        return Action(
            outcome=outcome,
            label=span.label if span else event.label if event else UNKNOWN,
            labelled=(seconds(span.start), seconds(span.end)) if span else None,
            found=(seconds(event.start), seconds(event.end)) if event else None,
            announced=seconds(first.decided) if first else None,
            decided=seconds(event.decided) if event else None,
        )

    match = match_events(events, [span for span in recording.spans if span.label in taught])
    actions = [
        *(action("right", event, span) for event, span in match.right),
        *(action("false", event, None) for event in match.false),
        *(action("missed", None, span) for span in match.missed),
        *(action("untaught", None, span) for span in recording.spans if span.label not in taught),
        *(action("unknown", x, None) for x in events if x.final and x.label == UNKNOWN),
    ]
    subjects = recording.subjects
    return RecordingResult(
        input=str(recording.entry.path),
        subject=subjects.pop() if len(subjects) == 1 else "",
        condition=recording.entry.condition,
        fold=fold,
        start=recording.start / SECOND,
        seconds=seconds(recording.end),
        wrong_announcements=sum(not event.final for event in events)
        - sum(each.announced is not None for each in actions),
        actions=sorted(actions, key=lambda each: each.labelled or each.found or (0, 0)),
    )


def _identity(event: ActionEvent) -> tuple[str, str, int, int, str]:
    """Equal for a final event and an early one that foretold it."""
    return event.pair, event.track, event.episode, event.number, event.label


def score_events(recordings: Sequence[RecordingResult], seed: int) -> EventScores | None:
    if not recordings:
        return None
    right, false, missed = (
        np.array([recording.count(outcome) for recording in recordings])
        for outcome in ("right", "false", "missed")
    )
    minutes = [recording.seconds / 60 for recording in recordings]
    subjects = [recording.subject for recording in recordings]
    timed = [
        (each.labelled, each.announced, each.decided)
        for recording in recordings
        for each in recording.actions
        if each.labelled and each.decided is not None
    ]
    return EventScores(
        rule=RULE,
        minutes=sum(minutes),
        right=int(right.sum()),
        false=int(false.sum()),
        missed=int(missed.sum()),
        wrong_announcements=sum(recording.wrong_announcements for recording in recordings),
        precision=rate(right.tolist(), (right + false).tolist(), subjects, seed),
        recall=rate(right.tolist(), (right + missed).tolist(), subjects, seed),
        f1=rate((2 * right).tolist(), (2 * right + false + missed).tolist(), subjects, seed),
        false_per_minute=rate(false.tolist(), minutes, subjects, seed),
        early_after_start=_delay(early - span[0] for span, early, _ in timed if early is not None),
        final_after_start=_delay(final - span[0] for span, _, final in timed),
        final_after_end=_delay(final - span[1] for span, _, final in timed),
    )


def _delay(seconds: Iterable[float]) -> Delay | None:
    if not (values := list(seconds)):
        return None
    low, median, high = np.percentile(values, [25, 50, 75]).tolist()
    return Delay(count=len(values), median=median, quartiles=(low, high))
