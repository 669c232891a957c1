"""Labels trials that are already cut."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from action_recognition.arbiter.verdicts import Judge, Verdict, Vote
from action_recognition.base.errors import InputError
from action_recognition.base.labels import UNKNOWN
from action_recognition.base.trials import Trial
from action_recognition.learning.calibration import prefix
from action_recognition.model.model import Model
from action_recognition.qtc.checks import MismatchCheck
from action_recognition.qtc.encoding import encode_trial
from action_recognition.qtc.states import Observations
from action_recognition.recognizers.protocol import FINISHED, ONGOING, score_sequences
from action_recognition.recognizers.registry import MEMBERS, REVIEWERS

_BATCH = 256


class Classification(NamedTuple):
    trial: Trial
    verdict: Verdict
    votes: dict[str, str]  # each recognizer's likeliest label, the arbiter's own too
    problem: str  # why the trial cannot be compared with the demonstrations


def classify_trials(model: Model, trials: Iterable[Trial]) -> Iterator[Classification]:
    """One result for each trial, in order. A trial without motion is unknown."""
    for results in classify_prefixes(model, trials, [1.0]):
        yield results[0]


def classify_prefixes(
    model: Model, trials: Iterable[Trial], shares: Sequence[float]
) -> Iterator[list[Classification]]:
    """For each trial, the result after each share of its steps. Only 1 counts as finished."""
    require_labels(model)
    judge, remaining = Judge(model), iter(trials)
    while batch := list(islice(remaining, _BATCH)):
        looks = [_look_at(trial, model) for trial in batch]
        scorable = [look.seen for look in looks if len(look.seen.ids)]
        judged = zip(*(_judge(model, judge, scorable, share) for share in shares), strict=True)
        for trial, (seen, moves, problem) in zip(batch, looks, strict=True):
            voters = filter(model.manifest.knows, MEMBERS)
            unjudged = [(Verdict(best=UNKNOWN), dict.fromkeys(voters, UNKNOWN))]
            yield [
                Classification(
                    trial, verdict if moves and not problem else verdict.refused(), votes, problem
                )
                for verdict, votes in (next(judged) if len(seen.ids) else unjudged * len(shares))
            ]


def require_labels(model: Model) -> None:
    if not model.labels:
        raise InputError("The model knows no action. Teach it one first.")


class _Look(NamedTuple):
    seen: Observations
    moves: bool
    problem: str


def _look_at(trial: Trial, model: Model) -> _Look:
    settings = model.manifest.settings
    states, samples, moves = encode_trial(trial, settings)
    check = MismatchCheck(settings)
    for sample in samples:
        check.push(sample)
    problem = check.problem(model.manifest.norms)
    if not states:
        problem = "Its stamps are too close or too far apart, or one object is never seen."
    return _Look(Observations.of(states), moves, problem)


def _judge(
    model: Model, judge: Judge, sequences: Sequence[Observations], share: float
) -> list[tuple[Verdict, dict[str, str]]]:
    if not sequences:
        return []
    phase = FINISHED if share == 1 else ONGOING
    sequences = [prefix(sequence, share) for sequence in sequences]
    evidence = {
        name: (recognizer.labels, score_sequences(recognizer, sequences))
        for name in MEMBERS
        if (recognizer := model.recognizer(name)) and (phase == FINISHED or name not in REVIEWERS)
    }
    results = []
    for row, sequence in enumerate(sequences):
        votes = {name: Vote(labels, table[row]) for name, (labels, table) in evidence.items()}
        verdict = judge.verdict(votes, len(sequence.ids), phase)
        results.append((verdict, {name: vote.best(verdict.phase) for name, vote in votes.items()}))
    return results
