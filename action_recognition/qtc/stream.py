"""One pair of objects: fixes in, the states of its episodes out."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from action_recognition.base.readings import SECOND, Fix
from action_recognition.base.trials import LANDMARK, TRAJECTOR
from action_recognition.qtc.checks import MismatchCheck
from action_recognition.qtc.encoding import EpisodeEncoder
from action_recognition.qtc.episodes import Ending, EpisodeCutter
from action_recognition.qtc.norms import Norms
from action_recognition.qtc.settings import EncoderSettings
from action_recognition.qtc.states import QtcState, Step
from action_recognition.tracking.pairing import PairSample, PairTracker
from action_recognition.tracking.tracker import RARE_PERIOD, is_valid

_MAX_STALE = 60  # seconds for which an episode in unbroken motion may keep an old model
_MAX_LAG = 3.0  # seconds beyond a bridged gap by which one object's fixes may trail the other's


class Encoding(NamedTuple):
    """What the QTC stage needs of a model."""

    settings: EncoderSettings = EncoderSettings()
    norms: Norms = Norms()
    revision: str = ""


class PairEncoder:
    """`episodes` gives the numbers of new episodes."""

    def __init__(self, name: Step, encoding: Encoding, episodes: Iterator[int]) -> None:
        self.problem = ""
        self.samples = 0
        self._name, self._episodes = name, episodes
        self._encoding = self._next_encoding = encoding
        self._frame = ""
        self._landmark: Fix | None = None
        self._encoder: EpisodeEncoder | None = None
        self._tick = self._began = self._stale_samples = self._dropped = 0
        self._tracker = PairTracker(encoding.settings.tracking)
        self._start_afresh()

    @property
    def dropped(self) -> int:
        return self._dropped + sum(tracker.dropped for tracker in self._tracker.trackers.values())

    @property
    def is_too_slow(self) -> bool:
        trajector = self._tracker.trackers[TRAJECTOR]
        return trajector.knows_period and trajector.period > RARE_PERIOD

    def push(self, role: str, fix: Fix) -> list[QtcState]:
        states = []
        if fix.frame != self._frame:
            states = self.flush()
            self._frame, self._landmark = fix.frame, None
            self._start_afresh()
        if role == LANDMARK and is_valid(fix.position):
            self._landmark = fix
        for sample in self._tracker.push(role, fix.stamp, fix.position):
            states += self._follow(sample)
        if self._encoder and self._has_lost_an_object(role, fix):
            states += self.flush()
        if self._encoding is not self._next_encoding and not self._encoder:
            self._switch()
        return states

    def flush(self) -> list[QtcState]:
        """Tracking has stopped: end the open episode."""
        states = [state for sample in self._tracker.flush() for state in self._follow(sample)]
        return states + self._encode(self._cutter.close())

    def use(self, encoding: Encoding, renew_before: int) -> list[QtcState]:
        """Take `encoding` for the next episode, and end one that began before `renew_before`."""
        self._next_encoding = encoding
        states = self._renew() if self._encoder and self._began < renew_before else []
        if not self._encoder:
            self._switch()
        return states

    def _follow(self, sample: PairSample) -> list[QtcState]:
        self.samples += 1
        self._tick = sample.tick
        self._check.push(sample)
        self.problem = self._check.problem(self._encoding.norms)
        states = self._encode(self._cutter.push(sample))
        if self._encoder and self._encoding is not self._next_encoding:
            # People and robots may never rest, so parting or time must let a new model in.
            self._stale_samples += 1
            distance = math.dist(sample.trajector.position, sample.landmark.position)
            is_overdue = self._stale_samples > _MAX_STALE * self._encoding.settings.tracking.rate
            if is_overdue or 0 < self._encoding.norms.reach < distance:
                states += self._renew()
        return states

    def _renew(self) -> list[QtcState]:
        is_resting = self._cutter.close() == [Ending.REST]
        return self._encode([Ending.REST if is_resting else Ending.RENEWED])

    def _encode(self, items: list[PairSample | Ending]) -> list[QtcState]:
        settings, _, revision = self._encoding
        period = settings.tracking.period
        states = []
        for item in items:
            if isinstance(item, Ending):
                assert self._encoder is not None
                states.append(self._encoder.end(item, self._cutter.waited * period))
                self._encoder = None
                continue
            if self._encoder is None:
                step = self._name._replace(episode=next(self._episodes), revision=revision)
                self._encoder = EpisodeEncoder(settings, step, self._frame)
                self._began, self._stale_samples = item.tick * period, 0
            states += self._encoder.push(item, (self._tick - item.tick) * period)
        return (
            [state._replace(problem=self.problem) for state in states] if self.problem else states
        )

    def _has_lost_an_object(self, role: str, fix: Fix) -> bool:
        trajector, landmark = self._tracker.trackers.values()
        oldest = min(trajector.stamp or 0, landmark.stamp or 0)
        if max(fix.stamp, trajector.stamp or 0, landmark.stamp or 0) - oldest <= _MAX_LAG * SECOND:
            return False
        own = trajector if role == TRAJECTOR else landmark
        # The tracker's stamp is never a stray one. A report of "not seen" tells the time too.
        now = own.stamp if own.stamp is not None and is_valid(fix.position) else fix.stamp
        for other, tracker in self._tracker.trackers.items():
            if other == self._tracker.rewound != role:  # `now` is still on the old clock
                continue
            silence = 0.0 if tracker.stamp is None else (now - tracker.stamp) / SECOND
            if silence > _MAX_LAG and silence > tracker.max_gap + _MAX_LAG:
                return tracker is trajector or not self._tracker.holds_landmark
        return False

    def _switch(self) -> None:
        before, self._encoding = self._encoding, self._next_encoding
        if before.settings != self._encoding.settings:
            self._start_afresh()
        self._cutter.max_pause = self._max_pause

    def _start_afresh(self) -> None:
        settings = self._encoding.settings
        self._dropped = self.dropped
        self._tracker = PairTracker(settings.tracking)
        self._cutter = EpisodeCutter(settings.tracking.rate, self._max_pause)
        self._check = MismatchCheck(settings)
        if self._landmark:  # it may never be published again
            self._tracker.push(LANDMARK, self._landmark.stamp, self._landmark.position)

    @property
    def _max_pause(self) -> float:
        return max(self._encoding.settings.max_pause, self._encoding.norms.max_pause)
