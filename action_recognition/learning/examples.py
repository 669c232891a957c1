"""Demonstrations, encoded for learning."""

import logging
from collections.abc import Mapping
from typing import NamedTuple

from action_recognition.base.errors import InputError
from action_recognition.base.progress import Progress, silent
from action_recognition.base.trials import Trial
from action_recognition.qtc.encoding import encode_trial
from action_recognition.qtc.norms import Norms
from action_recognition.qtc.settings import EncoderSettings
from action_recognition.qtc.states import Observations

MAX_STEPS = 6000  # of one demonstration: ten minutes at 10 Hz

logger = logging.getLogger(__name__)


class Example(NamedTuple):
    number: int  # of the demonstration, as the model stores it
    label: str
    subject: str
    seen: Observations
    norms: Norms
    moves: bool


def encode_examples(
    trials: Mapping[int, Trial], settings: EncoderSettings, progress: Progress = silent
) -> list[Example]:
    """Trials that give no state are left out, with a warning."""
    examples = []
    for number, trial in progress(trials.items(), "Encoding"):
        encoded = encode_trial(trial, settings)
        seen = Observations.of(encoded.states)
        if len(seen.ids) > MAX_STEPS:
            raise InputError(
                f"{trial.title} has {len(seen.ids)} steps, and a demonstration may have "
                f"{MAX_STEPS}. Cut it to one performance of the action."
            )
        if not len(seen.ids):
            logger.warning(
                "%s is not learned: it is too short, or one object is never seen.", trial.title
            )
            continue
        norms = Norms.of_trial(encoded, seen)
        examples.append(Example(number, trial.label, trial.subject, seen, norms, encoded.moves))
    return examples
