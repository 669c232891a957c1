"""The recent motion of every pair, from which a demonstration is cut."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from action_recognition.base.arrays import Floats, Ints
from action_recognition.base.errors import InputError
from action_recognition.base.readings import SECOND, Vector
from action_recognition.base.trials import Track, Trial
from action_recognition.qtc.states import QtcState

MAX_SAMPLES = 60_000  # of all pairs together: over an hour of one pair's motion at 15 Hz
_MAX_SPAN = 600 * SECOND


class Sample(NamedTuple):
    serial: int  # the order of arrival
    stamp: int
    trajector: Vector
    landmark: Vector


@dataclass(eq=False)
class Episode:
    stream: tuple[str, str]
    number: int
    first_serial: int
    samples: deque[Sample] = field(default_factory=deque)
    is_open: bool = True


class Cut(NamedTuple):
    trial: Trial
    start: int
    end: int


class History:
    def __init__(self) -> None:
        self.serial = 0  # how many states have come
        self.latest_stamp = 0
        self._episodes: deque[Episode] = deque()
        self._open: dict[tuple[str, str], Episode] = {}
        self._size = 0

    def push(self, state: QtcState) -> None:
        step = state.step
        self.serial += 1
        self.latest_stamp = step.stamp
        episode = self._open.get(step.stream)
        if episode and (state.ending or episode.number != step.episode):
            self._open.pop(step.stream).is_open = False
            episode = None
        if state.ending:
            return
        if episode is None:
            episode = self._open[step.stream] = Episode(step.stream, step.episode, self.serial)
            self._episodes.append(episode)
        if not episode.samples or episode.samples[-1].stamp != step.stamp:
            episode.samples.append(Sample(self.serial, step.stamp, state.trajector, state.landmark))
            self._size += 1
        if self._size > MAX_SAMPLES:
            self._drop_oldest()

    def episodes(self, pair: str = "", track: str = "") -> list[Episode]:
        """Oldest first. An empty name matches any."""
        return [
            episode
            for episode in self._episodes
            if pair in ("", episode.stream[0]) and track in ("", episode.stream[1])
        ]

    def _drop_oldest(self) -> None:
        """A tenth at a time, since an episode that never ends may be the oldest of all."""
        serials = sorted(x.serial for episode in self._episodes for x in episode.samples)
        limit = serials[len(serials) // 10]
        for episode in self._episodes:
            while episode.samples and episode.samples[0].serial < limit:
                episode.samples.popleft()
                self._size -= 1
        self._episodes = deque(episode for episode in self._episodes if episode.samples)
        self._open = {key: episode for key, episode in self._open.items() if episode.samples}


def cut(episodes: Sequence[Episode], keep: Callable[[Sample], bool] = lambda _: True) -> Cut:
    """The kept samples as one trial. Between episodes the objects rest."""
    kept = [(episode, [x for x in episode.samples if keep(x)]) for episode in episodes]
    streams = {episode.stream for episode, samples in kept if samples}
    if len(streams) > 1:
        names = ", ".join(f"pair {pair!r} track {track!r}" for pair, track in sorted(streams))
        raise InputError(f"Several pairs moved in that time: {names}. Name the one to learn from.")
    samples = [sample for _, samples in kept for sample in samples]
    if len(samples) < 2:
        raise InputError(
            "No motion was seen that could be taught. Check that the objects are tracked, and move "
            "faster than the model's minimum speed."
        )
    stamps = np.array([sample.stamp for sample in samples])
    start, end, period = int(stamps[0]), int(stamps[-1]), int(np.diff(stamps).min())
    if period <= 0 or end - start > _MAX_SPAN:
        raise InputError(
            "That span is over ten minutes long, or its clock jumps. Teach a shorter one."
        )
    trajector = _track_behind(stamps, np.array([sample.trajector for sample in samples]), period)
    landmark = _track_behind(stamps, np.array([sample.landmark for sample in samples]), period)
    return Cut(Trial(trajector=trajector, landmark=landmark), start, end)


def _track_behind(stamps: Ints, samples: Floats, period: int) -> Track:
    """Fixes, two a period, that resample to just these samples and one ahead of them.

    Each sample is the mean over the period before its stamp. Taken as fixes they would be
    smoothed a second time, and the demonstration would differ from the same motion seen live.
    """
    grid = np.arange(0, stamps[-1] - stamps[0] + 1, period)
    means = np.column_stack([np.interp(grid, stamps - stamps[0], axis) for axis in samples.T])
    means = np.pad(means, ((2, 1), (0, 0)), "reflect", reflect_type="odd")
    edges = (means[:-1] + means[1:]) / 2
    positions = np.empty((2 * len(edges) - 1, 3))
    positions[::2] = edges
    positions[1::2] = 2 * means[1:-1] - (edges[:-1] + edges[1:]) / 2
    return Track(stamps[0] + (np.arange(len(positions)) - 4) * period // 2, positions)
