"""Turns the samples of one episode, or of one trial, into QTC states."""

import dataclasses
from typing import NamedTuple

from action_recognition.base.errors import InputError
from action_recognition.base.readings import SECOND, Vector
from action_recognition.base.trials import Trial
from action_recognition.qtc.calculus import Symbols, measure
from action_recognition.qtc.episodes import Ending, trim_rest
from action_recognition.qtc.sequences import missed_states, survives_compression
from action_recognition.qtc.settings import EncoderSettings
from action_recognition.qtc.states import QtcState, Step
from action_recognition.tracking.pairing import PairSample, sample_trial
from action_recognition.tracking.vectors import ORIGIN, add, difference

MAX_TRIAL_GAP = 60.0  # seconds; within a trial, every shorter occlusion is bridged
MAX_TRIAL_TIME = 3600.0  # seconds, bridged occlusions included


class EpisodeEncoder:
    """Numbers the states of one episode, inserting missed ones and marking compressed ones."""

    def __init__(self, settings: EncoderSettings, episode: Step, frame: str = "") -> None:
        self._settings = settings
        self._episode = episode
        self._frame = frame
        self._steps = 0
        self._repeats = 0
        self._samples_since_step = 0
        self._last: QtcState | None = None

    def push(self, sample: PairSample, delay: int = 0) -> list[QtcState]:
        settings = self._settings
        trajector, landmark, pause = sample
        drift = difference(landmark.velocity, trajector.velocity)
        offset = difference(landmark.position, trajector.position)
        earlier_offset = add(offset, drift, -1 / settings.tracking.rate)
        measures = measure(settings.plane, earlier_offset, trajector.velocity, landmark.velocity)
        symbols = settings.calculus.symbols(measures, trajector.dead_band, landmark.dead_band)
        missed = missed_states(self._last.symbols, symbols) if self._last else []
        states = []
        for state in (*missed, symbols):
            self._samples_since_step += state is symbols
            elapsed = self._samples_since_step / settings.tracking.rate
            is_repeat = self._last is not None and self._last.symbols == state
            self._repeats = self._repeats + 1 if is_repeat else 1
            compressed = settings.compress and not survives_compression(self._repeats)
            if not compressed:
                self._steps += 1
                self._samples_since_step = 0
            self._last = QtcState(
                self._step(self._steps - 1, sample.tick * settings.tracking.period),
                settings.calculus.state_id(state),
                state,
                measures._replace(elapsed=elapsed),
                trajector.position,
                landmark.position,
                self._frame,
                pause,
                compressed,
                delay=delay,
            )
            states.append(self._last)
        return states

    def end(self, ending: Ending, delay: int) -> QtcState:
        assert self._last is not None, "an episode has at least one sample"
        step = self._step(self._steps, self._last.step.stamp)
        return self._last._replace(step=step, compressed=False, ending=ending, delay=delay)

    def _step(self, index: int, stamp: int) -> Step:
        pair, track, episode, _, _, revision, objects = self._episode
        return Step(pair, track, episode, index, stamp, revision, objects)


class EncodedTrial(NamedTuple):
    states: list[QtcState]
    samples: list[PairSample]  # those behind the states
    moves: bool


def encode_trial(trial: Trial, settings: EncoderSettings) -> EncodedTrial:
    """A trial given as cut is one episode, whatever pauses and gaps it holds."""
    for track in (trial.trajector, trial.landmark):
        intervals = track.intervals
        if (seconds := intervals[intervals <= MAX_TRIAL_GAP].sum()) > MAX_TRIAL_TIME:
            raise InputError(
                f"{trial.title} lasts {seconds:.0f} s, and a trial may last {MAX_TRIAL_TIME:.0f}. "
                "Give the times in seconds, and cut a stream with --labels or `recognize` it."
            )
    samples = sample_trial(trial, dataclasses.replace(settings.tracking, max_gap=MAX_TRIAL_GAP))
    moving = trim_rest(samples, settings.tracking.rate)
    encoder = EpisodeEncoder(settings, Step())
    states = [state for sample in moving or samples for state in encoder.push(sample)]
    return EncodedTrial(states, moving or samples, any(each.surely_moving for each in samples))


def raw_state(
    before: tuple[int, Vector, Vector], after: tuple[int, Vector, Vector], settings: EncoderSettings
) -> Symbols:
    """The state between two (stamp, trajector, landmark) rows, as QSRlib gives it."""
    (start, trajector, landmark), (end, new_trajector, new_landmark) = before, after
    # Comparing displacements spares a division, which a repeated stamp would break.
    dead_band = settings.tracking.min_speed * abs(end - start) / SECOND
    measures = measure(
        settings.plane,
        difference(landmark, trajector),
        difference(new_trajector, trajector),
        difference(new_landmark, landmark),
    )
    # QTC_BC switches by the distance at the later row.
    later = measure(settings.plane, difference(new_landmark, new_trajector), ORIGIN, ORIGIN)
    return settings.calculus.symbols(
        measures._replace(distance=later.distance), dead_band, dead_band
    )
