"""A motion of any length as a few running totals, and those totals as a point in space.

QTC states say what happens in which order. The outline adds how much of it happens: how close
the objects come, who covers the ground, how far one goes around the other.
"""

import numpy as np

from action_recognition.arrays import Floats
from action_recognition.qtc.states import Observations

# A summary holds three distances, and then sums over time.
_FIRST, _LEAST, _LAST, _TIME, _DISTANCE, _CLIMB, _HEIGHT, _HEIGHT_SQUARED = range(8)
_SWEEP = slice(8, 10)  # the angle gone around, net and in all
_HEADING = slice(10, 12)  # cosine and sine of the angle between the two objects' courses
_FLOWS = slice(12, 20)  # the way covered under each sign of each QTC symbol
SUMMARY_SIZE = 20
_TINY = 1e-12

# How much each group of coordinates counts, and how many it has.
_GROUPS = {
    "distances": (0.9, 3),
    "distance_ratios": (0.8, 3),
    "flows": (2.6, 8),
    "sweep": (0.7, 2),
    "duration": (0.3, 1),
    "path": (0.3, 1),
    "heading": (1.2, 2),
    "height": (0.7, 3),
}
_WEIGHTS = np.concatenate([np.full(size, weight) for weight, size in _GROUPS.values()])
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
    return result


def running_summaries(sequence: Observations) -> Floats:
    """(steps, SUMMARY_SIZE): what `extended` gives after each step of one sequence."""
    steps = _of_steps(sequence)
    result = steps.cumsum(0)
    result[:, _FIRST] = steps[0, _FIRST]
    result[:, _LEAST] = np.minimum.accumulate(steps[:, _LEAST])
    result[:, _LAST] = steps[:, _LAST]
    return result


def outlines(summaries: Floats) -> Floats:
    """(runs, coordinates). Only logs and ratios appear, so the units do not matter."""
    time = summaries[:, _TIME, None] + 0.05
    mean_distance = summaries[:, _DISTANCE, None] / time + _TINY
    flows = summaries[:, _FLOWS]
    path = flows.sum(1, keepdims=True) + _TINY
    distances = np.log(summaries[:, :_TIME] + 0.1 * mean_distance)
    height = summaries[:, _HEIGHT, None] / (time - 0.05 + _TINY)
    squared = summaries[:, _HEIGHT_SQUARED, None] / (time - 0.05 + _TINY)
    heights = [
        6 * height / mean_distance,
        20 * np.sqrt(np.maximum(squared - height**2, 0)) / mean_distance,
        6 * summaries[:, _CLIMB, None] / path,
    ]
    groups = [
        distances,
        distances[:, [0, 2, 2]] - distances[:, [1, 1, 0]],
        np.sqrt(flows / path + 0.03),
        np.arcsinh(summaries[:, _SWEEP]),
        np.log(time),
        np.log(path + 0.01 * mean_distance),
        2 * summaries[:, _HEADING] / path,
        np.arcsinh(np.concatenate(heights, axis=1)),
    ]
    return np.asarray(np.concatenate(groups, axis=1) * _WEIGHTS)


def _of_steps(seen: Observations) -> Floats:
    distance, away, landmark_away, right, landmark_right, height, climb, elapsed = seen.measures.T
    speeds = seen.measures[:, 1:5]
    # Each course as a complex number; the product's angle is the one between them.
    courses = -(away - 1j * right) * (landmark_away + 1j * landmark_right)
    courses /= np.sqrt(np.abs(courses)) + _TINY
    rates = np.array([distance, np.abs(climb), height, height**2, courses.real, courses.imag])
    steps = np.empty((len(distance), SUMMARY_SIZE))
    steps[:, :_TIME] = distance[:, None]
    steps[:, _TIME] = elapsed
    steps[:, [_DISTANCE, _CLIMB, _HEIGHT, _HEIGHT_SQUARED, 10, 11]] = (rates * elapsed).T
    sideways = (right + landmark_right) * elapsed
    sweep = sideways / (np.maximum(distance, np.abs(sideways)) + _TINY)
    steps[:, _SWEEP] = np.array([sweep, np.abs(sweep)]).T
    steps[:, _FLOWS] = np.maximum(np.concatenate([speeds, -speeds], axis=1), 0) * elapsed[:, None]
    return steps
