"""Recognizes a long recording on two cores: one reads and encodes, while the other recognizes."""

import multiprocessing
import signal
import sys
from collections.abc import Iterator
from contextlib import suppress
from multiprocessing.connection import Connection

from action_recognition.arbiter.outputs import ActionEvent
from action_recognition.errors import InputError
from action_recognition.model.model import Model
from action_recognition.progress import Progress, silent
from action_recognition.recordings.streams import Recording
from action_recognition.streaming import (
    Recognition,
    encode_recording,
    final_events,
    recognize_recording,
)

LONG = 20_000  # readings; with fewer, a process costs more than it saves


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
    try:
        # An empty batch goes ahead, so that there is always one answer to wait for.
        ours.send([])
        try:
            for batch in encode_recording(model.manifest.encoding, recording, progress):
                events = ours.recv()
                ours.send(batch)
                yield from events
        except InputError:
            yield from ours.recv()
            raise
        yield from ours.recv()
    finally:
        ours.close()
        worker.join()


def _serve(model: Model, connection: Connection, parents_end: Connection) -> None:
    """Ends when the parent closes its end, or dies."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    parents_end.close()
    recognition = Recognition(model)
    with suppress(EOFError, ConnectionError):
        while True:
            connection.send(list(final_events(recognition.push(connection.recv()))))
