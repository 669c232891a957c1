"""Derives the encoder's settings from demonstrations, in the demonstrations' units."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from action_recognition.base.arrays import Floats
from action_recognition.base.readings import SECOND
from action_recognition.base.trials import Track, Trial
from action_recognition.learning.background import LIVE
from action_recognition.model.choices import Choices
from action_recognition.qtc.settings import EncoderSettings
from action_recognition.tracking.plane import Plane
from action_recognition.tracking.settings import TrackingSettings
from action_recognition.tracking.tracker import MAX_COORDINATE

# The samples that a typical trial should have, and the least and greatest rate for that.
_SAMPLING = {"default": (50, 10, 15), "paper": (182, 1, 200)}
# The LSTM decides in recordings, and carries over to other trackers better from fewer samples.
_RECORDED = 12, 10, 15
_DEAD_BAND_SHARE = 0.1  # of a typical speed
_SLOWEST_CLASS_SHARE = 0.3  # of the slowest action's speed, which must stay visible
_STILL_SHARE = 0.1  # of the way that is usually covered, and twice that of the distance
_JUMP_TIME = 0.25  # seconds at a typical top speed
_LONGEST_GAP = 5.0
_SPEED_WINDOW = 0.2
_MAX_WINDOWS = 5000


class _Rough(NamedTuple):
    """A first look at a trial, which needs no settings."""

    label: str
    duration: float
    longest_gap: float
    paths: Floats  # (moments, 2 objects, 3)
    speed: float
    top_speed: float
    unseen_speeds: Floats  # across each long gap


def derive_settings(trials: Sequence[Trial], choices: Choices) -> EncoderSettings:
    """With no motion to go by, the defaults in metres apply."""
    roughs = _moving([rough for rough in map(_look_at, trials) if rough and rough.speed > 0])
    is_recorded = all(x.origin and not x.origin.startswith(LIVE) for x in trials)
    sampling = _RECORDED if is_recorded and choices.preset != "paper" else _SAMPLING[choices.preset]
    derived = _tracking(roughs, *sampling) if roughs else TrackingSettings()
    if choices.plane != "auto":
        plane = Plane.named(choices.plane)
    else:
        plane = Plane.fitted(_excursions(roughs)) if roughs else Plane()
    return EncoderSettings(
        tracking=TrackingSettings(
            rate=choices.rate or derived.rate,
            min_speed=derived.min_speed if choices.min_speed is None else choices.min_speed,
            max_gap=derived.max_gap if choices.max_gap is None else choices.max_gap,
            min_jump=derived.min_jump,
            unseen_speed=derived.unseen_speed,
        ),
        plane=plane.mirrored() if choices.mirror else plane,
        calculus=choices.calculus,
        compress=choices.preset == "paper" if choices.compress is None else choices.compress,
        max_pause=EncoderSettings.max_pause if choices.max_pause is None else choices.max_pause,
    )


def _moving(roughs: Sequence[_Rough]) -> list[_Rough]:
    """An action that holds still has only jitter, which says nothing of speeds."""
    extents = [np.linalg.norm(np.ptp(rough.paths, axis=0), axis=1).max() for rough in roughs]
    return [
        rough
        for rough, extent in zip(roughs, extents, strict=True)
        if extent > _STILL_SHARE * np.median(extents)
        and extent > _STILL_SHARE / 2 * np.linalg.norm(np.diff(rough.paths, axis=1), axis=2).min()
    ]


def _tracking(roughs: Sequence[_Rough], samples: int, least: int, most: int) -> TrackingSettings:
    speeds = defaultdict(list)
    for rough in roughs:
        speeds[rough.label].append(rough.speed)
    gap = 1.3 * np.quantile([rough.longest_gap for rough in roughs], 0.97)
    unseen = np.concatenate([rough.unseen_speeds for rough in roughs])
    return TrackingSettings(
        rate=float(np.clip(round(samples / np.median([r.duration for r in roughs])), least, most)),
        min_speed=min(
            _DEAD_BAND_SHARE * float(np.median([rough.speed for rough in roughs])),
            _SLOWEST_CLASS_SHARE * min(float(np.median(each)) for each in speeds.values()),
        ),
        max_gap=float(np.clip(gap, TrackingSettings.max_gap, _LONGEST_GAP)),
        min_jump=_JUMP_TIME * float(np.quantile([rough.top_speed for rough in roughs], 0.75)),
        unseen_speed=float(np.quantile(unseen, 0.75)) if len(unseen) else 0.0,
    )


def _excursions(roughs: Sequence[_Rough]) -> Floats:
    """Each object's positions about its own middle, capped so that no glitch tips the plane.

    Velocities would not do: they are mostly noise, which in a camera points along its axis.
    """
    capped = []
    for rough in roughs:
        offsets = (rough.paths - np.median(rough.paths, axis=0)).reshape(-1, 3)
        lengths = np.linalg.norm(offsets, axis=1, keepdims=True)
        capped.append(offsets / np.maximum(lengths, np.quantile(lengths, 0.9) or lengths.max()))
    return np.concatenate(capped)


def _look_at(trial: Trial) -> _Rough | None:
    tracks = [_cleaned(trial.trajector), _cleaned(trial.landmark)]
    times = tracks[0][0]
    if len(times) < 2 or not len(tracks[1][0]) or times[-1] == times[0]:
        return None
    duration = float(times[-1] - times[0])
    grid = np.linspace(times[0], times[-1], 2 + min(int(duration / _SPEED_WINDOW), _MAX_WINDOWS))
    paths = np.array([[np.interp(grid, t, axis) for axis in path.T] for t, path in tracks])
    paths = paths.transpose(2, 0, 1)
    speeds = np.linalg.norm(np.diff(paths, axis=0), axis=2).max(1) / (grid[1] - grid[0])
    top_speed = float(np.quantile(speeds, 0.95))
    # Rest around or within a trial does not make it a slow one.
    speed = float(np.quantile(speeds[speeds >= 0.1 * top_speed], 0.6))
    gaps, ways = np.diff(times), np.linalg.norm(np.diff(tracks[0][1], axis=0), axis=1)
    unseen = (ways / gaps)[gaps > max(TrackingSettings.max_gap / 2, 4 * float(np.median(gaps)))]
    return _Rough(trial.label, duration, float(gaps.max()), paths, speed, top_speed, unseen)


def _cleaned(track: Track) -> tuple[Floats, Floats]:
    """Seconds in order, and positions with short glitches taken out by a running median."""
    is_seen = (np.abs(track.positions) < MAX_COORDINATE).all(1)
    stamps, firsts = np.unique(track.stamps[is_seen], return_index=True)
    positions = track.positions[is_seen][firsts]
    if len(positions) >= 5:
        positions[2:-2] = np.median(sliding_window_view(positions, 5, axis=0), axis=-1)
    return stamps / SECOND, positions
