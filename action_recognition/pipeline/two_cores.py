"""Recognizes a long recording on two cores: one reads and encodes, while the other recognizes."""

import multiprocessing
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection

from action_recognition.arbiter.outputs import ActionEvent
from action_recognition.base.errors import InputError
from action_recognition.base.progress import Progress, silent
from action_recognition.model.model import Model
from action_recognition.pipeline.streams import (
    Recognition,
    encode_recording,
    final_events,
    recognize_recording,
)
from action_recognition.recordings.streams import Recording

LONG = 20_000  # readings; with fewer, a process costs more than it saves
_AHEAD = 4  # batches. The pipe must hold as many answers, or each side would wait for the other.


def final_events_of(
    model: Model, recording: Recording, progress: Progress = silent
) -> Iterator[ActionEvent]:
    """Those of `recognize_recording`. This forks, so it is for a program that has no threads."""
    if recording.size < LONG or sys.platform != "linux":
        yield from final_events(recognize_recording(model, recording, progress))
        return
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe()
    worker = context.Process(target=_serve, args=(model, theirs, ours), daemon=True)
    worker.start()
    theirs.close()
    unanswered = 0
    try:
        try:
            for batch in encode_recording(model.manifest.encoding, recording, progress):
                ours.send(batch)
                unanswered += 1
                while unanswered > _AHEAD or ours.poll():
                    unanswered -= 1
                    yield from ours.recv()
        except InputError:
            yield from _answers(ours, unanswered)
            raise
        yield from _answers(ours, unanswered)
    finally:
        ours.close()
        worker.join()


def _answers(connection: Connection, count: int) -> Iterator[ActionEvent]:
    for _ in range(count):
        yield from connection.recv()


def _serve(model: Model, connection: Connection, parents_end: Connection) -> None:
    """Ends when the parent closes its end, or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parents_end.close()
    recognition = Recognition(model)
    with suppress(EOFError, ConnectionError):
        while True:
            connection.send(list(final_events(recognition.push(connection.recv()))))
