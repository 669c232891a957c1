"""Calls the trainer's services from the command line."""

import os
from typing import Any

from rclpy.node import Node

from action_recognition import srv
from action_recognition.errors import InputError
from action_recognition.nodes.conversions import set_time, stamp_of
from action_recognition.nodes.hosting import StoppedError, ros_session
from action_recognition.nodes.teach_service import DEFAULT_TIMEOUT
from action_recognition.tracking.readings import SECOND

_DISCOVERY = 10.0  # seconds


def call_teach(
    namespace: str,
    mode: str,
    label: str,
    subject: str,
    pair: str,
    track: str,
    span: tuple[float, float] | None,
) -> dict[str, Any]:
    request = srv.Teach.Request(label=label, subject=subject, pair=pair, track=track)
    request.mode = getattr(srv.Teach.Request, mode.upper())
    for time, seconds in zip((request.start, request.end), span or (), strict=False):
        if not abs(seconds) < 2**31:
            raise InputError(f"{seconds} is no stamp. Give the range in seconds.")
        set_time(time, round(seconds * SECOND))
    response = _call(namespace, srv.Teach, "teach", request)
    return {
        "message": response.message,
        "start": stamp_of(response.start) / SECOND,
        "end": stamp_of(response.end) / SECOND,
        "demonstration": response.demonstration,
    }


def call_forget(namespace: str, label: str, *, last: bool) -> str:
    return str(
        _call(namespace, srv.Forget, "forget", srv.Forget.Request(label=label, last=last)).message
    )


def call_list_actions(namespace: str) -> dict[str, Any]:
    response = _call(namespace, srv.ListActions, "list_actions", srv.ListActions.Request())
    return {
        "labels": dict(zip(response.labels, response.demonstrations, strict=True)),
        "consolidated": [
            x for x, known in zip(response.labels, response.consolidated, strict=True) if known
        ],
        "revision": response.revision,
        "model": response.model,
    }


def _call(namespace: str, kind: Any, name: str, request: Any) -> Any:
    response = None
    with ros_session() as session:
        node = session.add(
            Node, f"caller_{os.getpid()}", namespace=namespace, start_parameter_services=False
        )
        client = node.create_client(kind, name)
        if not session.wait_for(client.service_is_ready, _DISCOVERY):
            raise InputError(
                f"Nothing offers {node.resolve_service_name(name)}. Start the nodes, and check "
                "--namespace and ROS_DOMAIN_ID."
            )
        try:
            response = session.call(client, request, DEFAULT_TIMEOUT + _DISCOVERY)
        except StoppedError:
            session.is_stopped = False
            if kind is srv.Teach:  # or the next motion, whatever it is, would still be stored
                session.call(client, kind.Request(mode=kind.Request.CANCEL), _DISCOVERY)
    if response is None:
        raise InputError(f"No answer to {name} came. `info --live` shows whether it took effect.")
    if not getattr(response, "success", True):
        raise InputError(response.message)
    return response
