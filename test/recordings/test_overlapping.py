import multiprocessing
from itertools import islice

import pytest

from action_recognition.base.errors import InputError
from action_recognition.pipeline.two_cores import LONG, final_events_of
from action_recognition.recordings.simulator.performances import ACTIONS, simulate_stream
from action_recognition.recordings.streams import Recording
from action_recognition.scene.inputs import Inputs
from support.streams import recognize

STREAM, _ = simulate_stream(performer=12, actions=ACTIONS * 2, rest=2)


def long_recording(tmp_path, readings):
    return Recording(tmp_path, "", Inputs(), readings, LONG, 0)


def test_two_processes_give_the_events_of_one(simulated_model, tmp_path):
    events = list(final_events_of(simulated_model, long_recording(tmp_path, STREAM.fixes())))

    assert events == recognize(simulated_model, STREAM)
    assert len(events) >= 8


def test_the_events_ahead_of_damage_are_given(simulated_model, tmp_path):
    def damaged():
        yield from islice(STREAM.fixes(), len(STREAM.trajector.stamps))
        raise InputError("damaged")

    events = []
    with pytest.raises(InputError, match="damaged"):
        events.extend(final_events_of(simulated_model, long_recording(tmp_path, damaged())))

    assert len(events) >= 3
    assert events == recognize(simulated_model, STREAM)[: len(events)]


def test_the_second_process_ends_when_the_reader_stops_early(simulated_model, tmp_path):
    before = set(multiprocessing.active_children())
    events = final_events_of(simulated_model, long_recording(tmp_path, STREAM.fixes()))
    next(events)
    (worker,) = set(multiprocessing.active_children()) - before

    events.close()

    assert worker.exitcode == 0
