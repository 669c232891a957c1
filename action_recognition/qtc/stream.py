"""One pair of objects: fixes in, the steps of its runs out."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from action_recognition.base.readings import SECOND, Fix
from action_recognition.base.trials import LANDMARK, TRAJECTOR
from action_recognition.qtc.checks import MismatchCheck
from action_recognition.qtc.episodes import Ending, EpisodeCutter
from action_recognition.qtc.norms import Norms
from action_recognition.qtc.settings import EncoderSettings
from action_recognition.qtc.steps import NO_MOTION, Entry, Place, Run, Sampled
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
    """`numbers` gives those of new episodes. A run has the number of its first."""

    def __init__(self, name: Run, encoding: Encoding, numbers: Iterator[int]) -> None:
        self.problem = ""
        self.samples = 0
        self._name, self._numbers = name, numbers
        self._encoding = self._next_encoding = encoding
        self._frame = ""
        self._landmark: Fix | None = None
        self._run: Run | None = None
        self._episode = 0  # the number of the open one, or of the next
        self._tick = self._stale_samples = self._dropped = 0
        self._tracker = PairTracker(encoding.settings.tracking)
        self._cutter = EpisodeCutter(encoding.settings.tracking.rate, 0)
        self._start_afresh()

    @property
    def dropped(self) -> int:
        return self._dropped + sum(tracker.dropped for tracker in self._tracker.trackers.values())

    @property
    def is_too_slow(self) -> bool:
        trajector = self._tracker.trackers[TRAJECTOR]
        return trajector.knows_period and trajector.period > RARE_PERIOD

    def push(self, role: str, fix: Fix) -> list[Entry]:
        entries = []
        if fix.frame != self._frame:
            entries = self.flush()
            self._frame, self._landmark = fix.frame, None
            self._start_afresh()
        if role == LANDMARK and is_valid(fix.position):
            self._landmark = fix
        for sample in self._tracker.push(role, fix.stamp, fix.position):
            entries += self._follow(sample)
        if self._run and self._has_lost_an_object(role, fix):
            entries += self.flush()
        if self._encoding is not self._next_encoding:
            entries += self._switch_if_free()
        return entries

    def flush(self) -> list[Entry]:
        """Tracking has stopped: end the run."""
        entries = [entry for sample in self._tracker.flush() for entry in self._follow(sample)]
        return entries + self._end_run(Ending.INTERRUPTED)

    def use(self, encoding: Encoding, renew_before: int) -> list[Entry]:
        """Take `encoding` for the next episode, and end one that began before `renew_before`."""
        self._next_encoding, self._stale_samples = encoding, 0
        cutter, period = self._cutter, self._encoding.settings.tracking.period
        age = cutter.index - cutter.motion[0] if cutter.motion else 0
        is_old = cutter.motion and (self._tick - age) * period < renew_before
        return (self._end_run(Ending.RENEWED) if is_old else []) + self._switch_if_free()

    def _follow(self, sample: PairSample) -> list[Entry]:
        settings, norms, revision = self._encoding
        entries = self._end_run(Ending.INTERRUPTED) if sample.tick != self._tick + 1 else []
        if not self._run:
            self._cutter = EpisodeCutter(settings.tracking.rate, settings.max_pause)
            self._episode = next(self._numbers)
            self._run = self._name._replace(number=self._episode, frame=self._frame)
        self.samples += 1
        self._tick = sample.tick
        self._check.push(sample)
        self.problem = self._check.problem(norms)
        cutter, had_motion = self._cutter, self._cutter.motion
        cutter.push(sample)
        if had_motion and not cutter.motion:
            self._episode = next(self._numbers)
        stamp = sample.tick * settings.tracking.period
        place = Place(cutter.index, stamp, self._episode, *cutter.motion or NO_MOTION)
        step = Sampled(place, sample, cutter.rested, self.problem)
        entries.append(Entry(revision, settings, self._run, step))
        if cutter.motion and self._encoding is not self._next_encoding:
            # People and robots may never rest, so parting or time must let a new model in.
            self._stale_samples += 1
            distance = math.dist(sample.trajector.position, sample.landmark.position)
            if (
                self._stale_samples > _MAX_STALE * settings.tracking.rate
                or 0 < norms.reach < distance
            ):
                entries += self._end_run(Ending.RENEWED)
        return entries

    def _end_run(self, if_moving: Ending) -> list[Entry]:
        run, self._run = self._run, None
        if not run:
            return []
        ending = if_moving if self._cutter.is_moving else Ending.REST
        return [Entry(self._encoding.revision, self._encoding.settings, run, ending)]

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

    def _switch_if_free(self) -> list[Entry]:
        if self._run and not self._cutter.is_at_rest:
            return []
        entries = self._end_run(Ending.RENEWED)
        before, self._encoding = self._encoding, self._next_encoding
        if before.settings != self._encoding.settings:
            self._start_afresh()
        return entries

    def _start_afresh(self) -> None:
        settings = self._encoding.settings
        self._dropped = self.dropped
        self._tracker = PairTracker(settings.tracking)
        self._check = MismatchCheck(settings)
        if self._landmark:  # it may never be published again
            self._tracker.push(LANDMARK, self._landmark.stamp, self._landmark.position)
