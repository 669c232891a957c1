"""The `teach` service, which may have to wait for the motion that it is to store."""

import time
from typing import Any, NamedTuple

from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.node import Node
from rclpy.task import Future

from action_recognition.base.errors import InputError
from action_recognition.base.labels import UNKNOWN, clean_label
from action_recognition.base.readings import SECOND
from action_recognition.learning.teaching import modes
from action_recognition.learning.teaching.cuts import Cut
from action_recognition.learning.teaching.trainer import Trainer
from action_recognition.nodes.conversions import set_time, stamp_of
from action_recognition.srv import Teach

DEFAULT_TIMEOUT = 60.0


class _Waiting(NamedTuple):
    pick: modes.Picker
    not_before: float
    deadline: float
    future: Future


class TeachService:
    def __init__(self, node: Node, trainer: Trainer) -> None:
        self._node, self._trainer = node, trainer
        self._waiting: list[_Waiting] = []
        self._started: tuple[int, Any] | None = None  # the history's serial, and the request
        node.create_service(Teach, "teach", self._respond, callback_group=ReentrantCallbackGroup())

    def check(self) -> None:
        """Answer the requests whose motion has come, or whose time is up."""
        now = time.monotonic()
        for waiting in self._waiting:
            if now < waiting.not_before:
                continue
            try:
                if cut := waiting.pick():
                    waiting.future.set_result(cut)
                elif now > waiting.deadline:
                    raise InputError(
                        "No episode ended in time. Perform the action, then hold still."
                    )
            except InputError as error:
                waiting.future.set_result(error)
        if any(waiting.future.done() for waiting in self._waiting):
            self._waiting = [waiting for waiting in self._waiting if not waiting.future.done()]
            self._node.executor.wake()

    async def _respond(self, request: Any, response: Any) -> Any:
        try:
            if request.mode == Teach.Request.START:
                self._started = self._trainer.history.serial, request
                response.message = "Recording. Stop when the action is over."
            elif request.mode == Teach.Request.CANCEL:
                for waiting in self._waiting:
                    waiting.future.set_result(InputError("It was cancelled."))
                self._waiting, self._started = [], None
                self._node.executor.wake()
                response.message = "Cancelled."
            else:
                await self._teach(request, response)
            response.success = True
            self._node.get_logger().info(response.message)
        except InputError as error:
            response.message = str(error)
            self._node.get_logger().warning(f"Teaching failed: {error}")
        response.revision = self._trainer.model.manifest.revision
        return response

    async def _teach(self, request: Any, response: Any) -> None:
        is_stop = request.mode == Teach.Request.STOP
        if is_stop and self._started:
            for name in ("label", "subject", "pair", "track"):
                setattr(request, name, getattr(request, name) or getattr(self._started[1], name))
        label = clean_label(request.label)
        now, future = time.monotonic(), Future(executor=self._node.executor)
        timeout = request.timeout if request.timeout > 0 else DEFAULT_TIMEOUT
        self._waiting.append(
            _Waiting(self._picker(request), now + modes.IN_FLIGHT * is_stop, now + timeout, future)
        )
        self.check()
        cut: Cut | InputError = future.result() if future.done() else await future
        if isinstance(cut, InputError):
            raise cut
        response.demonstration = self._trainer.teach(cut, label, request.subject)
        set_time(response.start, cut.start)
        set_time(response.end, cut.end)
        count = self._trainer.model.manifest.counts.get(label, 0)
        what = f"demonstration {count} of {label}"
        if label == UNKNOWN:
            what = f"counter-example {count}"
        response.message = f"Stored {(cut.end - cut.start) / SECOND:.1f} s as {what}."

    def _picker(self, request: Any) -> modes.Picker:
        history, of = self._trainer.history, (request.pair, request.track)
        if request.mode == Teach.Request.LAST:
            return modes.last_episode(history, *of)
        if request.mode == Teach.Request.NEXT:
            return modes.next_episode(history, *of)
        if request.mode == Teach.Request.RANGE:
            return modes.time_range(history, stamp_of(request.start), stamp_of(request.end), *of)
        if request.mode != Teach.Request.STOP:
            raise InputError(
                f"There is no mode {request.mode}. See `ros2 interface show` for Teach."
            )
        if not self._started:
            raise InputError("Nothing is being recorded. Start first.")
        (serial, _), self._started = self._started, None
        return modes.since(history, serial, *of)
