"""The field of draggable objects, which every page shows and one page at a time moves."""

from action_recognition.base.errors import InputError
from action_recognition.studio.following import Follower
from action_recognition.studio.local import LocalCore
from action_recognition.studio.orders import Order
from action_recognition.studio.pages import Page, Pages


class Field:
    def __init__(self, core: LocalCore, follower: Follower, pages: Pages) -> None:
        self._core, self._follower, self._pages = core, follower, pages
        self._mover: Page | None = None

    def take(self, page: Page) -> None:
        """From now on the samples of `page` count, and no others."""
        if self._mover not in (None, page):
            if self._follower.is_moving:
                page.send({"type": "let_go"})
                raise InputError("Another page is moving the objects. Wait, or press Reset.")
            self._pages.send({"type": "let_go"}, but=page)
        self._core.end_take()
        self._mover = page

    def move(self, page: Page, order: Order) -> None:
        samples = order.samples()
        if page is self._mover and samples:
            for seconds, positions in samples:
                self._core.push(seconds, positions)
            both = [positions[:2], positions[2:]]
            self._pages.send({"type": "positions", "positions": both}, but=page)

    def release(self, page: Page | None) -> None:
        if page is self._mover:
            self._mover = None
            self._core.end_take()

    def reset(self, asking: Page | None = None) -> None:
        """The objects go back to their start unseen, so that their way back is never learned."""
        self.release(self._mover)
        self._pages.send({"type": "reset"}, but=asking)
