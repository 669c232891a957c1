"""The recent motion of every pair, from which a demonstration is cut."""

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from action_recognition.errors import InputError
from action_recognition.qtc.states import QtcState
from action_recognition.tracking.readings import SECOND, Vector
from action_recognition.tracking.trials import Track, Trial

MAX_SAMPLES = 60_000  # of all pairs together: over an hour of one pair's motion at 15 Hz
_WARM_UP = 2  # samples that encoding uses up before it has a velocity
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
            "No motion was seen in that time. Check /diagnostics, and that the objects move "
            "faster than the model's minimum speed."
        )
    stamps = np.array([sample.stamp for sample in samples])
    start, end, period = int(stamps[0]), int(stamps[-1]), int(np.diff(stamps).min())
    if period <= 0 or end - start > _MAX_SPAN:
        raise InputError(
            "That span is over ten minutes long, or its clock jumps. Teach a shorter one."
        )
    grid = np.arange(start - _WARM_UP * period, end + period, period)
    trajector, landmark = (
        Track(grid, np.column_stack([np.interp(grid - start, stamps - start, x) for x in path.T]))
        for path in (
            np.array([x.trajector for x in samples]),
            np.array([x.landmark for x in samples]),
        )
    )
    return Cut(Trial(trajector=trajector, landmark=landmark), start, end)
