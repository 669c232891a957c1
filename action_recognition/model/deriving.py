"""Derives the encoder's settings from demonstrations, in the demonstrations' units."""

import dataclasses
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

import numpy as np
from scipy.ndimage import median_filter

from action_recognition.arrays import Floats
from action_recognition.errors import InputError
from action_recognition.qtc.calculus import Calculus
from action_recognition.qtc.episodes import trim_rest
from action_recognition.qtc.settings import EncoderSettings
from action_recognition.tracking.pairing import PairSample
from action_recognition.tracking.plane import Plane
from action_recognition.tracking.readings import SECOND
from action_recognition.tracking.settings import TrackingSettings
from action_recognition.tracking.tracker import MAX_COORDINATE
from action_recognition.tracking.trials import Track, Trial

_STEPS_PER_TRIAL = 60
_RATE_RANGE = (5.0, 30.0)
_DEAD_BAND_SHARE = 0.1
_SPEED_WINDOW = 0.2


def _valid(track: Track) -> tuple[Floats, Floats]:
    keep = (np.abs(track.positions) < MAX_COORDINATE).all(1)
    stamps, first = np.unique(track.stamps[keep], return_index=True)
    return (stamps - track.stamps[:1]) / SECOND, track.positions[keep][first]


def rough_velocities(trial: Trial) -> Floats:
    """(samples, 2, 3)"""
    tracks = [_valid(trial.trajector), _valid(trial.landmark)]
    times = tracks[0][0]
    grid = np.linspace(times[0], times[-1], 2 + int((times[-1] - times[0]) / _SPEED_WINDOW))
    paths = [
        [np.interp(grid, t, median_filter(column, 5, mode="nearest")) for column in p.T]
        for t, p in tracks
    ]
    return np.diff(np.array(paths).transpose(2, 0, 1), axis=0) / (grid[1] - grid[0])
