"""Follows one pair of objects at a time, so that what is shown is what is taught."""

from action_recognition.arbiter.outputs import ActionEvent
from action_recognition.learning.teaching.history import History
from action_recognition.pipeline.commentary import Remark
from action_recognition.qtc.states import QtcState
from action_recognition.studio.backend import Stream

_OFFERED = 16  # a people tracker makes new tracks without end


class Follower:
    """Unless a pair is chosen, it goes over to the next that starts while the shown one rests."""

    def __init__(self) -> None:
        self.history = History()
        self.streams: list[Stream] = []  # those seen lately
        self.chosen: Stream | None = None
        self.is_moving = False
        self._shown: Stream | None = None

    def choose(self, stream: Stream | None) -> None:
        self.chosen = stream
        if stream and stream != self._shown:
            self._shown, self.is_moving = stream, False

    def admit(self, output: Remark) -> bool:
        """Whether `output` is about the pair that is shown."""
        if isinstance(output, ActionEvent):
            return (output.pair, output.track) == self._shown
        stream = output.step.stream
        if isinstance(output, QtcState):
            if stream not in self.streams:
                self.streams = [*self.streams, stream][-_OFFERED:]
            is_free = not self.chosen and not self.is_moving
            if self._shown is None or (is_free and output.step.index == 0):
                self._shown = stream
            if stream == self._shown:
                self.is_moving = not output.ending
                self.history.push(output)
        return stream == self._shown
