"""A motion of any length as a few running totals, and those totals as a point in space.

QTC states say what happens in which order. The outline adds how much of it happens: how close
the objects come, who covers the ground, how far one goes around the other.
"""

import numpy as np

from action_recognition.base.arrays import Floats, columns, from_columns
from action_recognition.qtc.states import Observations

# A summary holds three distances, and then sums over time.
_FIRST, _LEAST, _LAST, _TIME, _PATH, _PATH_AREA = range(6)
_DISTANCE, _CLIMB, _HEIGHT, _HEIGHT_SQUARED = range(6, 10)
_HEADING = slice(10, 12)  # cosine and sine of the angle between the two objects' courses
_SWEEP = slice(12, 14)  # the angle gone around, net and in all
_FLOWS = slice(14, 22)  # the way covered under each sign of each QTC symbol
SUMMARY_SIZE = 22
_TINY = 1e-12

# How much each group of coordinates counts, and what a mirror multiplies each of them by.
_GROUPS = {
    "flows": (2.6, [1] * 8),  # first; a mirror also exchanges the flows to the left and right
    "distances": (0.9, [1, 1, 1]),
    "distance_ratios": (0.8, [1, 1, 1]),
    "sweep": (0.7, [-1, 1]),
    "bearing": (0.5, [1, -1]),  # on which side of the other an object ends up
    "duration": (0.3, [1]),
    "path": (0.3, [1]),
    "slowing": (3.0, [1]),
    "heading": (1.2, [1, -1]),
    "height": (0.7, [1, 1, 1]),
}
_WEIGHTS = np.concatenate([np.full(len(signs), weight) for weight, signs in _GROUPS.values()])
_MIRROR_SIGNS = np.concatenate([signs for _, signs in _GROUPS.values()])
_MIRROR_ORDER = [0, 1, 6, 7, 4, 5, 2, 3, *range(8, len(_WEIGHTS))]
_RATIOS = np.array([[1.0, -1, 0], [0, -1, 1], [-1, 0, 1]])  # of the three distances, in logs
HEIGHT_COORDINATES = slice(-3, None)


def blank_summary() -> Floats:
    summary = np.zeros(SUMMARY_SIZE)
    summary[_LEAST] = np.inf
    return summary


def extended(summaries: Floats, seen: Observations) -> Floats:
    """(runs, SUMMARY_SIZE), one step on."""
    step = _of_steps(seen)
    result = summaries + step
    distance, least = step[:, _LAST], summaries[:, _LEAST]
    result[:, _FIRST] = np.where(least == np.inf, distance, summaries[:, _FIRST])
    result[:, _LEAST] = np.minimum(least, distance)
    result[:, _LAST] = distance
    result[:, _PATH_AREA] += result[:, _PATH] * step[:, _TIME]
    return result


def running_summaries(sequence: Observations) -> Floats:
    """(steps, SUMMARY_SIZE): what `extended` gives after each step of one sequence."""
    steps = _of_steps(sequence)
    result = steps.cumsum(0)
    result[:, _FIRST] = steps[0, _FIRST]
    result[:, _LEAST] = np.minimum.accumulate(steps[:, _LEAST])
    result[:, _LAST] = steps[:, _LAST]
    result[:, _PATH_AREA] = (result[:, _PATH] * steps[:, _TIME]).cumsum()
    return result


def outlines(summaries: Floats) -> Floats:
    """(runs, coordinates). Only logs and ratios appear, so the units do not matter."""
    totals = summaries.T.copy()
    time, path = totals[_TIME] + _TINY, totals[_PATH] + _TINY
    by_time, by_path = totals / time, totals / path
    mean_distance, height = by_time[_DISTANCE] + _TINY, by_time[_HEIGHT]
    distances = np.log(totals[:_TIME] + 0.1 * mean_distance)
    height_spread = np.sqrt(np.maximum(by_time[_HEIGHT_SQUARED] - height * height, 0))
    heights = [6 * height / mean_distance, 20 * height_spread / mean_distance, 6 * by_path[_CLIMB]]
    sweep = totals[_SWEEP]
    groups = [
        np.sqrt(by_path[_FLOWS] + 0.03),
        distances,
        _RATIOS @ distances,
        np.arcsinh(sweep),
        np.cos(sweep[:1]),
        np.sin(sweep[:1]),
        np.log([time + 0.05, path + 0.01 * mean_distance]),
        by_path[None, _PATH_AREA] / time,
        2 * by_path[_HEADING],
        np.arcsinh(heights),
    ]
    return np.asarray(np.concatenate(groups).T * _WEIGHTS)


def whole_outline(sequence: Observations) -> Floats:
    return np.asarray(outlines(running_summaries(sequence)[-1:])[0])


def mirrored(points: Floats) -> Floats:
    """The outlines (..., coordinates) of the same motions with left and right exchanged."""
    return np.asarray(points[..., _MIRROR_ORDER] * _MIRROR_SIGNS)


def _of_steps(seen: Observations) -> Floats:
    distance, *speeds, height, climb, elapsed = columns(seen.measures)
    away, landmark_away, right, landmark_right = speeds
    # Each course as a complex number; the product's angle is the one between them.
    courses = (1j * right - away) * (landmark_away + 1j * landmark_right)
    courses /= abs(courses) ** 0.5 + _TINY
    rates = [distance, abs(climb), height, height**2, courses.real, courses.imag]
    moves = [speed * elapsed for speed in speeds]
    sideways = moves[2] + moves[3]
    sweep = sideways / (np.maximum(distance, abs(sideways)) + _TINY)
    return from_columns(
        [
            *(distance, distance, distance, elapsed, sum(map(abs, moves)), 0 * elapsed),
            *[rate * elapsed for rate in rates],
            *(sweep, abs(sweep)),
            *[(abs(move) + sign * move) / 2 for sign in (1, -1) for move in moves],
        ]
    )
