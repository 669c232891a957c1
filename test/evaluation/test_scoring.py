import json
from pathlib import Path

import numpy as np
import pytest

from action_recognition.arbiter.outputs import ActionEvent
from action_recognition.base.readings import SECOND
from action_recognition.evaluation import metrics
from action_recognition.evaluation.continuous import judge_events, score_events
from action_recognition.evaluation.intervals import describe_intervals, rate
from action_recognition.evaluation.loading import Continuous
from action_recognition.evaluation.results import FUSION, REJECTING, TrialResult
from action_recognition.evaluation.scoring import score_confidence, score_recognizers
from action_recognition.evaluation.study import Entry
from action_recognition.recordings.labels.spans import Span


def answered(truth, best, label, subject="ann"):
    return TrialResult(
        **dict.fromkeys(("input", "trial", "condition", "problem"), ""),
        subject=subject,
        fold=subject,
        truth=truth,
        taught=truth in ("a", "b"),
        label=label,
        confidence=1.0,
        answers={FUSION: [best]},
    )


TRIALS = [
    answered("a", "a", "a"),
    answered("b", "b", "unknown"),
    answered("new", "a", "unknown"),
    answered("a", "b", "b", "bob"),
    answered("b", "b", "b", "bob"),
    answered("unknown", "a", "a", "bob"),
]


def test_untaught_trials_count_on_label_and_not_on_best():
    scores = score_recognizers(TRIALS, 0)
    best, label = scores[FUSION], scores[REJECTING]
    assert best.f1.value == pytest.approx(metrics.macro_f1("abab", "abbb"))
    assert (best.precision.value, best.recall.value) == pytest.approx((5 / 6, 3 / 4))
    assert best.fold_f1 == pytest.approx({"ann": 1, "bob": 1 / 3})
    assert best.sigma == pytest.approx(np.std([1, 1 / 3], ddof=1))
    assert best.f1.interval == pytest.approx((1 / 3, 1))
    assert label.confusion.rows == ["a", "b", "unknown"]
    assert label.confusion.counts == [[1, 1, 0], [0, 1, 1], [1, 0, 1]]
    assert (label.taught_rejected.value, label.untaught_rejected.value) == (0.25, 0.5)
    assert score_confidence(TRIALS).error == pytest.approx(0.5)


def test_a_test_set_may_be_wholly_untaught():
    scores = score_recognizers([trial for trial in TRIALS if not trial.taught], 0)
    assert list(scores) == [REJECTING]
    assert scores[REJECTING].taught_rejected is None
    assert "NaN" not in json.dumps(scores, default=vars)


def test_intervals_resample_subjects_and_not_trials():
    subjects = [f"s{number}" for number in range(100) for _ in range(10)]
    right = [number < 500 for number in range(1000)]
    half_width = 1.96 * 0.5 / np.sqrt(100)
    assert rate(right, [1] * 1000, subjects, 0).interval == pytest.approx(
        (0.5 - half_width, 0.5 + half_width), abs=0.015
    )


@pytest.mark.parametrize("subjects", [["ann", "ann"], ["ann", ""]])
def test_there_is_no_interval_without_subjects(subjects):
    assert rate([0, 1], [1, 1], subjects, 0).interval is None
    assert describe_intervals(subjects).startswith("There are no confidence intervals")


def event(number, label, start, end, decided, final=True):
    stamps = (round(seconds * SECOND) for seconds in (start, end, decided))
    return ActionEvent("", "", 1, number, final, label, label, 1.0, *stamps, "")


def test_events_are_matched_one_to_one_and_timed():
    spans = [
        Span(start * SECOND, (start + 4) * SECOND, label)
        for start, label in ((10, "a"), (20, "b"), (30, "a"), (40, "new"))
    ]
    events = [
        event(0, "a", 10, 11, 11, final=False),
        event(0, "a", 10, 14, 14.5),
        event(1, "a", 12, 14, 15),  # a second event for one span
        event(2, "a", 20, 21, 21, final=False),  # announced under the wrong label
        event(2, "b", 20, 24, 25.5),
        event(3, "a", 33, 37, 37),  # too little overlap
        event(4, "unknown", 40, 44, 44),
    ]
    recording = Continuous(Entry(Path("bag")), spans, 0, 120 * SECOND, np.zeros(1))
    scores = score_events([judge_events(events, recording, ["a", "b"], "")], 0)
    assert (scores.right, scores.false, scores.missed, scores.wrong_announcements) == (2, 2, 1, 1)
    assert (scores.precision.value, scores.recall.value) == pytest.approx((1 / 2, 2 / 3))
    assert (scores.f1.value, scores.false_per_minute.value) == pytest.approx((4 / 7, 1))
    assert (scores.early_after_start.count, scores.early_after_start.median) == (1, 1)
    assert (scores.final_after_start.median, scores.final_after_end.median) == (5, 1)
