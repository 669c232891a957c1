"""A motion of any length as a few running totals, and those totals as a point in space.

QTC states say what happens in which order. The outline adds how much of it happens: how close
the objects come, who covers the ground, how far one goes around the other.
"""

import numpy as np

from action_recognition.arrays import Floats
from action_recognition.qtc.states import Observations

# A summary holds three distances, and then sums over time.
_FIRST, _LEAST, _LAST, _TIME, _PATH, _PATH_AREA = range(6)
_RATES = slice(6, 12)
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
HEIGHT_COORDINATES = slice(-3, None)


def blank_summary() -> Floats:
    summary = np.zeros(SUMMARY_SIZE)
    summary[_LEAST] = np.inf
    return summary


def extended(summaries: Floats, seen: Observations) -> Floats:
    """(runs, SUMMARY_SIZE), one step on."""
    step = _of_steps(seen)
    result = summaries + step
    is_first = np.isinf(summaries[:, _LEAST])
    result[:, _FIRST] = np.where(is_first, step[:, _FIRST], summaries[:, _FIRST])
    result[:, _LEAST] = np.minimum(summaries[:, _LEAST], step[:, _LEAST])
    result[:, _LAST] = step[:, _LAST]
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
    totals = summaries.T
    time, path = totals[_TIME] + _TINY, totals[_PATH] + _TINY
    mean_distance = totals[_DISTANCE] / time + _TINY
    distances = np.log(totals[:_TIME] + 0.1 * mean_distance)
    height = totals[_HEIGHT] / time
    height_spread = np.sqrt(np.maximum(totals[_HEIGHT_SQUARED] / time - height**2, 0))
    heights = [
        6 * height / mean_distance,
        20 * height_spread / mean_distance,
        6 * totals[_CLIMB] / path,
    ]
    sweep = totals[_SWEEP]
    groups = [
        np.sqrt(totals[_FLOWS] / path + 0.03),
        distances,
        distances[[0, 2, 2]] - distances[[1, 1, 0]],
        np.arcsinh(sweep),
        [np.cos(sweep[0]), np.sin(sweep[0])],
        np.log([time + 0.05, path + 0.01 * mean_distance]),
        [totals[_PATH_AREA] / (path * time)],
        2 * totals[_HEADING] / path,
        np.arcsinh(heights),
    ]
    return np.asarray(np.concatenate(groups).T * _WEIGHTS)


def mirrored(points: Floats) -> Floats:
    """The outlines (..., coordinates) of the same motions with left and right exchanged."""
    return np.asarray(points[..., _MIRROR_ORDER] * _MIRROR_SIGNS)


def _of_steps(seen: Observations) -> Floats:
    distance, away, landmark_away, right, landmark_right, height, climb, elapsed = seen.measures.T
    moves = seen.measures[:, 1:5] * elapsed[:, None]
    # Each course as a complex number; the product's angle is the one between them.
    courses = (1j * right - away) * (landmark_away + 1j * landmark_right)
    courses /= np.sqrt(np.abs(courses)) + _TINY
    rates = np.array([distance, np.abs(climb), height, height**2, courses.real, courses.imag])
    sideways = moves[:, 2] + moves[:, 3]
    sweep = sideways / (np.maximum(distance, np.abs(sideways)) + _TINY)
    steps = np.zeros((len(distance), SUMMARY_SIZE))
    steps[:, :_TIME] = distance[:, None]
    steps[:, _TIME] = elapsed
    steps[:, _PATH] = np.abs(moves).sum(1)
    steps[:, _RATES] = (rates * elapsed).T
    steps[:, _SWEEP] = np.array([sweep, np.abs(sweep)]).T
    steps[:, _FLOWS] = np.maximum(np.concatenate([moves, -moves], axis=1), 0)
    return steps
