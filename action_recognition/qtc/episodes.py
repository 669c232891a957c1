"""Cuts a pair's samples into episodes: stretches of motion."""

import enum
from collections import deque

from action_recognition.qtc.settings import EncoderSettings
from action_recognition.tracking.pairing import PairSample

_ONSET = 0.25  # seconds of motion that open an episode; anything shorter is a twitch


class Ending(enum.IntEnum):
    NONE = 0
    REST = 1
    INTERRUPTED = 2  # tracking or the input ended while the objects moved


class EpisodeCutter:
    """Passes on the samples of episodes, each episode followed by its ending.

    Samples at rest are held back until motion shows them to be a pause. So an episode holds the
    same samples as its trial would if it were cut by hand and trimmed of rest.
    """

    def __init__(self, settings: EncoderSettings) -> None:
        self.is_open = False
        self._onset = max(2, round(_ONSET * settings.tracking.rate))
        self._max_pause = settings.max_pause * settings.tracking.rate
        self._held: deque[PairSample] = deque()
        self._tick: int | None = None

    @property
    def is_idle(self) -> bool:
        return not self.is_open and not self._held

    def push(self, sample: PairSample) -> list[PairSample | Ending]:
        output = self.close() if self._tick != sample.tick - 1 else []
        self._tick = sample.tick
        self._held.append(sample)
        if sample.moving and (self.is_open or len(self._held) >= self._onset):
            self.is_open = True
            output += self._held
            self._held.clear()
        elif not sample.moving and (not self.is_open or len(self._held) > self._max_pause):
            output += self.close()
        return output

    def close(self) -> list[PairSample | Ending]:
        """End the open episode, if there is one."""
        ending = Ending.REST if self._held else Ending.INTERRUPTED
        was_open, self.is_open = self.is_open, False
        self._held.clear()
        return [ending] if was_open else []


def trim_rest(samples: list[PairSample], settings: EncoderSettings) -> list[PairSample]:
    """From the start of a trial's first episode to the end of its last; nothing if it has none."""
    cutter = EpisodeCutter(settings)
    kept = {
        id(item) for sample in samples for item in cutter.push(sample) if not isinstance(item, Ending)
    }
    indices = [index for index, sample in enumerate(samples) if id(sample) in kept]
    return samples[indices[0] : indices[-1] + 1] if indices else []
