"""Finds the episodes in a pair's samples: stretches of motion."""

import enum
from collections import deque

from action_recognition.tracking.pairing import PairSample

# The seconds, and the least samples, of motion that end a rest. Anything shorter is a
# twitch: one step of the tracker shows in four samples.
_ONSET, _ONSET_SAMPLES = 0.25, 5
_MAX_CREEP = 2.0  # seconds of barely visible motion that are kept ahead of an episode
MIN_PAUSE = 0.3  # a shorter rest is a turn or a hesitation
LONG_REST = 3600.0  # seconds; also before any motion


class Ending(enum.IntEnum):
    NONE = 0
    REST = 1
    INTERRUPTED = 2  # tracking or the input ended while the objects moved
    RENEWED = 3  # cut in motion, so that a changed model takes over


class EpisodeCutter:
    """Numbers a pair's samples, and says which of them the open episode holds so far.

    Samples at rest join it only once motion shows them to be a pause. So an episode holds the
    same samples as its trial would if it were cut by hand and trimmed of rest.
    """

    def __init__(self, rate: float, max_pause: float) -> None:
        self.index = -1  # of the latest sample
        self.motion: tuple[int, int] | None = None  # the open episode's first and last sample
        self.rested = LONG_REST  # seconds since the latest sample of any episode
        self._rate, self._max_pause = rate, max_pause
        self._onset = max(_ONSET_SAMPLES, round(_ONSET * rate))
        self._resting = 0
        # Of each sample of motion that may yet be a twitch, whether it has speed.
        self._stirring: deque[bool] = deque(maxlen=round(_MAX_CREEP * rate) + _ONSET_SAMPLES)

    @property
    def is_moving(self) -> bool:
        return bool(self.motion) and not self._resting

    @property
    def is_at_rest(self) -> bool:
        """Whether no episode is open, or may be beginning."""
        return not self.motion and not self._stirring

    def push(self, sample: PairSample) -> None:
        self.index += 1
        self.rested = min(self.rested + 1 / self._rate, LONG_REST)
        stirring = self._stirring
        if not sample.moving:
            self._resting += len(stirring) + 1
            stirring.clear()
            if not self.motion or self._resting > self._max_pause * self._rate:
                self.motion, self._resting = None, 0
            return
        stirring.append(sample.has_speed)
        goes_on = self.motion and self._resting < MIN_PAUSE * self._rate
        if goes_on or (sample.surely_moving and sum(stirring) >= self._onset):
            first = self.motion[0] if self.motion else self.index + 1 - len(stirring)
            self.motion, self.rested, self._resting = (first, self.index), 0.0, 0
            stirring.clear()
