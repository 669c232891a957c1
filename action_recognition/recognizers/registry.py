"""The recognizers that a model holds. A new one takes a folder and a line here."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from action_recognition.base.arrays import Ints, NamedArrays
from action_recognition.base.progress import Progress
from action_recognition.qtc.states import Observations
from action_recognition.recognizers.hmm import learning as hmm
from action_recognition.recognizers.lstm import learning as lstm
from action_recognition.recognizers.lstm.stepping import LstmRecognizer
from action_recognition.recognizers.options import LearningOptions
from action_recognition.recognizers.outline import learning as outline
from action_recognition.recognizers.profile import learning as profile
from action_recognition.recognizers.protocol import Recognizer, Reviewer
from action_recognition.recognizers.sa_pomdp import learning as sa_pomdp


class ShortTerm(NamedTuple):
    """Learns each class apart, and adds a demonstration at once."""

    learn: Callable[[NamedArrays | None, Sequence[Observations], LearningOptions], NamedArrays]
    load: Callable[[Mapping[str, NamedArrays], LearningOptions], Recognizer]
    weight: float  # in the fusion, until it has been measured
    is_cumulative: bool = True  # its evidence grows with the number of steps


class LongTerm(NamedTuple):
    """Learns all classes together, from (sequences, class numbers, folds).

    The result has `held_out`: for each sequence, the member of the ensemble that never saw it,
    or -1. `load` takes the labels of the class numbers, and one such member or None for all.
    """

    learn: Callable[[Sequence[Observations], Ints, Ints, LearningOptions, Progress], NamedArrays]
    load: Callable[
        [NamedArrays, Sequence[str | None], LearningOptions, int | None], Recognizer | Reviewer
    ]
    weight: float  # what a measurement starts from; with none, it has no say
    is_cumulative: bool = False


OUTLINE = "outline"
REVIEWERS = ("profile",)  # these follow `Reviewer`, and the others `Recognizer`
IN_ARBITER = (OUTLINE, *REVIEWERS)

MEMBERS: dict[str, ShortTerm | LongTerm] = {
    "hmm": ShortTerm(hmm.learn, hmm.load, weight=0.15),
    "lstm": LongTerm(lstm.learn, LstmRecognizer, weight=0.5),
    "sa_pomdp": ShortTerm(sa_pomdp.learn, sa_pomdp.load, weight=0.2),
    OUTLINE: ShortTerm(outline.learn, outline.load, weight=3.0, is_cumulative=False),
    "profile": LongTerm(profile.learn, profile.ProfileReviewer, weight=0.8),
}
RECOGNIZERS = tuple(name for name in MEMBERS if name not in IN_ARBITER)  # each has a node
SHORT_TERM = {name: member for name, member in MEMBERS.items() if isinstance(member, ShortTerm)}
LONG_TERM = {name: member for name, member in MEMBERS.items() if isinstance(member, LongTerm)}
