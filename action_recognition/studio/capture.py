"""Waits for the motion that is to become a demonstration or a trial."""

import asyncio

from action_recognition.base.errors import InputError
from action_recognition.learning.teaching import modes
from action_recognition.learning.teaching.cuts import Cut
from action_recognition.studio.following import Follower

MODES = ("last", "next", "span")
_CHECK_PERIOD = 0.03


class Capture:
    """The `last` episode, the `next` one, or the `span` from now until `stop`."""

    def __init__(self, follower: Follower, mode: str, label: str) -> None:
        self.mode, self.label = mode, label
        self._history = history = follower.history
        self._stopped = asyncio.Event()
        pair = follower.chosen or ("", "")
        if mode == "last" and not history.episodes(*pair):
            raise InputError("Nothing has moved yet. Perform the action first.")
        self._pair = pair
        if mode == "span":
            self.restart()
        else:
            picker = modes.last_episode if mode == "last" else modes.next_episode
            self._pick = picker(history, *pair)

    def restart(self) -> None:
        """The objects have jumped, which within a span would be read as motion."""
        if self.mode == "span":
            self._since = self._history.serial
            self._pick = modes.since(self._history, self._since, *self._pair)

    def stop(self) -> None:
        self._stopped.set()

    async def cut(self) -> Cut:
        if self.mode == "span":
            await self._stopped.wait()
            await asyncio.sleep(modes.IN_FLIGHT)
            if self._history.serial == self._since:
                raise InputError("Nothing moved between start and stop. Try again.")
        while not (cut := self._pick()):
            await asyncio.sleep(_CHECK_PERIOD)
        return cut
