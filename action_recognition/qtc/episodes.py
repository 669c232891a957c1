"""Cuts a pair's samples into episodes: stretches of motion."""

import enum

from action_recognition.tracking.pairing import PairSample

_ONSET = 0.25  # seconds of motion that open an episode; anything shorter is a twitch
_MIN_PAUSE = 0.3  # a shorter rest is a turn or a hesitation


class Ending(enum.IntEnum):
    NONE = 0
    REST = 1
    INTERRUPTED = 2  # tracking or the input ended while the objects moved
    RENEWED = 3  # cut in motion, so that a changed model takes over


class EpisodeCutter:
    """Passes on the samples of episodes, each episode followed by its ending.

    Samples at rest are held back until motion shows them to be a pause. So an episode holds the
    same samples as its trial would if it were cut by hand and trimmed of rest.
    """

    def __init__(self, rate: float, max_pause: float) -> None:
        self.is_open = False
        self.max_pause = max_pause
        self._rate = rate
        self._onset = max(2, round(_ONSET * rate))
        self._held: list[PairSample] = []
        self._tick: int | None = None

    def push(self, sample: PairSample) -> list[PairSample | Ending]:
        output = self.close() if self._tick != sample.tick - 1 else []
        self._tick = sample.tick
        self._held.append(sample)
        if not sample.moving:
            if not self.is_open or len(self._held) > self.max_pause * self._rate:
                output += self.close()
        elif self.is_open:
            pause = (len(self._held) - 1) / self._rate
            if pause >= _MIN_PAUSE:
                self._held[:-1] = [held._replace(pause=pause) for held in self._held[:-1]]
            output += self._release()
        elif len(self._held) >= self._onset and sample.surely_moving:
            self.is_open = True
            output += self._release()
        return output

    def close(self) -> list[PairSample | Ending]:
        """End the open episode, if there is one."""
        ending = Ending.REST if self._release() else Ending.INTERRUPTED
        was_open, self.is_open = self.is_open, False
        return [ending] if was_open else []

    def _release(self) -> list[PairSample]:
        held, self._held = self._held, []
        return held


def trim_rest(samples: list[PairSample], rate: float) -> list[PairSample]:
    """From the start of a trial's motion to its end; nothing if it has none."""
    cutter = EpisodeCutter(rate, max_pause=float("inf"))
    return [
        item for sample in samples for item in cutter.push(sample) if not isinstance(item, Ending)
    ]
