"""Cuts a pair's samples into episodes: stretches of motion."""

import enum

from action_recognition.tracking.pairing import PairSample

# The seconds, and the least samples, of motion that end a rest. Anything shorter is a
# twitch: one step of the tracker shows in four samples.
_ONSET, _ONSET_SAMPLES = 0.25, 5
_MAX_CREEP = 2.0  # seconds of barely visible motion that are kept ahead of an episode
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
        self.waited = 0  # samples that were held back when the latest episode ended
        self._rate = rate
        self._onset = max(_ONSET_SAMPLES, round(_ONSET * rate))
        self._resting: list[PairSample] = []
        self._stirring: list[PairSample] = []  # in motion that may yet be a twitch
        self._tick: int | None = None

    def push(self, sample: PairSample) -> list[PairSample | Ending]:
        output = self.close() if self._tick != sample.tick - 1 else []
        self._tick = sample.tick
        if not sample.moving:
            self._resting += [*self._stirring, sample]
            self._stirring = []
            if not self.is_open or len(self._resting) > self.max_pause * self._rate:
                output += self.close()
            return output
        self._stirring.append(sample)
        pause = len(self._resting) / self._rate
        if self.is_open and pause < _MIN_PAUSE:
            output += self._resting + self._stirring
        elif sample.surely_moving and sum(x.has_speed for x in self._stirring) >= self._onset:
            self.is_open = True
            output += [held._replace(pause=pause) for held in self._resting] + self._stirring
        else:
            del self._stirring[: -round(_MAX_CREEP * self._rate) - _ONSET_SAMPLES]
            return output
        self._resting, self._stirring = [], []
        return output

    def close(self) -> list[PairSample | Ending]:
        """End the open episode, if there is one."""
        ending = Ending.REST if self._resting else Ending.INTERRUPTED
        was_open, self.is_open = self.is_open, False
        if was_open:
            self.waited = len(self._resting) + len(self._stirring)
        self._resting, self._stirring = [], []
        return [ending] if was_open else []


def trim_rest(samples: list[PairSample], rate: float) -> list[PairSample]:
    """From the start of a trial's motion to its end; nothing if it has none."""
    cutter = EpisodeCutter(rate, max_pause=float("inf"))
    return [
        item for sample in samples for item in cutter.push(sample) if not isinstance(item, Ending)
    ]
