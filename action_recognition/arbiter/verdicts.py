"""Names the action behind one run's evidence, or says that it is none of those taught."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from action_recognition.arbiter.fusion import counted_steps, fuse, scores, spread_over
from action_recognition.arbiter.rejection import motion_credit, radius
from action_recognition.base.arrays import Floats
from action_recognition.base.labels import UNKNOWN
from action_recognition.model.model import Model
from action_recognition.recognizers.outline.learning import OutlineRecognizer
from action_recognition.recognizers.protocol import FINISHED, ONGOING
from action_recognition.recognizers.registry import OUTLINE

# A motion that fits the start of an action this much better than any whole one was cut short.
_CUT_SHORT = 0.4
_EDGE_WIDTH = 0.08  # of misfit, over which belief in a known action fades


class Vote(NamedTuple):
    """One recognizer's evidence for one run."""

    labels: Sequence[str]
    evidence: Floats  # (2, labels): if the action is unfinished, and if it is finished

    def best(self, phase: int) -> str:
        """An unsmoothed HMM rejects a sequence to which every class gives probability zero."""
        evidence = self.evidence[phase]
        return self.labels[int(evidence.argmax())] if evidence.max() > -np.inf else UNKNOWN


class Verdict(NamedTuple):
    label: str = UNKNOWN
    best: str = ""  # the likeliest known label, even when the action is unknown
    confidence: float = 0.0  # the probability that the action is `best`
    probabilities: tuple[float, ...] = ()  # of each known label, given that it is one of them
    misfit: float = math.inf  # above 1, the motion is like no demonstration
    missing: tuple[str, ...] = ()  # recognizers that should have voted
    phase: int = FINISHED  # of the evidence that named `best`

    def refused(self) -> "Verdict":
        return self._replace(label=UNKNOWN, confidence=0.0)


class Judge:
    """Fuses votes, and rejects on the distance to the demonstrations.

    A normalized posterior cannot reject: it is near 1 for nonsense too.
    """

    def __init__(self, model: Model) -> None:
        outline = model.recognizer(OUTLINE)
        assert isinstance(outline, OutlineRecognizer), "an empty model has nothing to judge by"
        self.outline = outline
        self.labels = model.labels
        subjects = [len(model.manifest.classes[label].subjects) for label in self.labels]
        self.radii = np.array(list(map(radius, outline.spacings, subjects)))
        self.motion_credit = motion_credit(self.radii)
        self._weights = model.manifest.fusion_weights
        self._scales = -1 / self.radii

    def misfit(self, outline_evidence: Floats) -> Floats:
        """(..., labels) to (...): the least distance to a class, in units of its radius."""
        return np.asarray((outline_evidence * self._scales).min(-1))

    def verdict(self, votes: Mapping[str, Vote], steps: int, phase: int) -> Verdict:
        misfits = self.misfit(votes[OUTLINE].evidence).tolist()
        misfit = misfits[phase]
        if misfits[ONGOING] < _CUT_SHORT * misfit:
            phase = ONGOING
        evidence = [spread_over(self.labels, known, both[phase]) for known, both in votes.values()]
        lengths = np.array([[counted_steps(name, steps)] for name in votes])
        weights = np.array([self._weights[name][phase] for name in votes])
        probabilities = np.exp(fuse(scores(np.array(evidence), lengths), weights)).tolist()
        likeliest = max(probabilities)
        best = self.labels[probabilities.index(likeliest)]
        is_known = (1 + math.tanh((1 - misfit) / (2 * _EDGE_WIDTH))) / 2
        label = best if misfit <= 1 else UNKNOWN
        return Verdict(label, best, likeliest * is_known, tuple(probabilities), misfit, (), phase)
