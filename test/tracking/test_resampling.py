"""Uneven fixes to even samples of a pair."""

import numpy as np
import pytest

from action_recognition.base.readings import SECOND
from action_recognition.base.trials import Track, Trial
from action_recognition.tracking.pairing import sample_trial
from action_recognition.tracking.plane import PLANE_NAMES, Plane
from action_recognition.tracking.resampling import Resampler
from action_recognition.tracking.settings import TrackingSettings
from action_recognition.tracking.tracker import ObjectTracker


def uneven_line(rate, velocity, seed):
    steps = np.random.default_rng(seed).uniform(0.5, 1.5, 3 * rate) / rate
    stamps = (steps.cumsum() * SECOND).astype(np.int64)
    return Track(stamps, stamps[:, None] / SECOND * np.array(velocity, float))


def test_a_sample_is_the_mean_over_its_period():
    resampler = Resampler(10, 0, (0, 0, 0))
    assert resampler.push(5, (4, 0, 0)) == []
    assert resampler.push(30, (4, 0, 0)) == [(1, (3, 0, 0)), (2, (4, 0, 0)), (3, (4, 0, 0))]


@pytest.mark.parametrize("rates", [(7, 240), (100, 15)])
def test_two_uneven_tracks_share_one_grid(rates):
    trial = Trial(
        trajector=uneven_line(rates[0], (1, 0, 0), 0), landmark=uneven_line(rates[1], (0, 2, 0), 1)
    )
    samples = sample_trial(trial, TrackingSettings(rate=20))
    assert len(samples) > 45
    assert set(np.diff([sample.tick for sample in samples])) == {1}
    for trajector, landmark in samples:
        assert 2 * trajector.position[0] == pytest.approx(landmark.position[1])
        assert trajector.velocity + landmark.velocity == pytest.approx((1, 0, 0, 0, 2, 0))


def test_a_still_object_is_exactly_still():
    tracker, stamps = ObjectTracker(TrackingSettings()), uneven_line(50, (0, 0, 0), 0).stamps
    motions = [x for stamp in stamps.tolist() for x in tracker.push(stamp, (0.1, 1e6 / 3, 0.7))]
    assert {motion.velocity for motion in motions} == {(0, 0, 0)}


def test_dropped_fixes_are_counted():
    tracker = ObjectTracker(TrackingSettings())
    fixes = [(n * SECOND // 25, (n / 25, 0.0, 0.0)) for n in range(50)]
    fixes[10] = fixes[9]
    fixes[20] = (fixes[20][0], (np.nan, 0, 0))
    fixes[30] = (fixes[30][0], (9, 9, 0))
    fixes[40] = (999 * SECOND, fixes[40][1])
    for fix in fixes:
        tracker.push(*fix)
    assert (tracker.dropped, tracker.rewinds) == (4, 0)


@pytest.mark.parametrize("name", PLANE_NAMES)
def test_a_plane_is_seen_with_its_first_axis_right_and_its_second_up(name):
    plane = Plane.named(name)
    right, up = (plane.project(tuple(np.eye(3)["xyz".index(axis)])) for axis in name)
    assert np.linalg.det([right, up]) == pytest.approx(1)
    assert plane.mirrored() == Plane.named(name[::-1])
