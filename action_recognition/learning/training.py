"""Learns a whole model from demonstrations."""

import logging
from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from action_recognition.base.errors import InputError
from action_recognition.base.labels import UNKNOWN, clean_label
from action_recognition.base.progress import Progress, silent
from action_recognition.base.trials import Trial
from action_recognition.learning.calibration import Calibrated, calibrate
from action_recognition.learning.examples import encode_examples
from action_recognition.learning.parts import check_label_count, with_examples, with_long_term
from action_recognition.learning.settings import derive_settings
from action_recognition.model.choices import Choices
from action_recognition.model.manifest import Manifest
from action_recognition.model.model import Model
from action_recognition.tracking.plane import Plane

_MAX_PLANE_ERROR = 0.5  # the cosine of the angle between the chosen plane and the motion's
_NOTABLE_TILT = 0.25

logger = logging.getLogger(__name__)


def as_demonstrations(trials: Iterable[Trial]) -> list[Trial]:
    """The trials that have a label, with that label as it is stored."""
    trials = list(trials)
    labelled = [trial for trial in trials if trial.label not in ("", UNKNOWN)]
    if not labelled:
        raise InputError(
            f"No trial has a label other than {UNKNOWN!r}. Give a table with a label column, "
            "or labels for a recording."
        )
    if left_out := len(trials) - len(labelled):
        logger.warning("Left out %d trials that have no label, or %r.", left_out, UNKNOWN)
    check_label_count({trial.label for trial in labelled})
    return [replace(trial, label=clean_label(trial.label)) for trial in labelled]


def train_model(
    demonstrations: Mapping[int, Trial],
    choices: Choices,
    *,
    long_term: bool = True,
    progress: Progress = silent,
) -> Calibrated:
    """Derive the settings, train every recognizer, and weigh them."""
    trials = list(demonstrations.values())
    settings = derive_settings(trials, choices)
    examples = encode_examples(demonstrations, settings, progress)
    if not any(example.moves for example in examples):
        raise InputError(
            "No trial shows motion of the two objects. Check the positions, the time column, "
            "and any minimum speed that was given."
        )
    if np.mean([example.norms.tilt for example in examples]) > _NOTABLE_TILT:
        _warn_of_plane(
            settings.plane, derive_settings(trials, replace(choices, plane="auto")).plane
        )
    count = len(trials)
    manifest = Manifest(choices=choices, settings=settings, changes=count)
    model = with_examples(Model(manifest), examples, progress)
    if long_term and len(model.labels) > 1:
        model = with_long_term(model, examples, progress)
        model = Model(replace(model.manifest, consolidated_at=count), model.parts)
    return calibrate(model, examples, progress)


def _warn_of_plane(chosen: Plane, fitted: Plane) -> None:
    if abs(chosen.height(fitted.normal)) < _MAX_PLANE_ERROR:
        logger.warning(
            "The motion lies mostly outside the plane %s, in which left and right are read; its "
            "own plane is %s. Train with --plane auto, or name the plane.",
            *(chosen, fitted),
        )
