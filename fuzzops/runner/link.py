"""Calls from a worker to the controller, on a channel of xdist's own connection.

A test's report would come too late: a slice may last minutes, and its worker may be lost.
"""

import json
import queue
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_STOP, _CLOSED = "stop", "closed"


class Link:
    """The controller's end, which is also the whole link in a run without workers."""

    def __init__(self, controller: Callable[[], object]) -> None:
        self._controller = controller
        self._channels: list[Any] = []
        self.lock = threading.RLock()  # Each worker's calls arrive on a thread of their own.

    def call(self, method: str, *arguments: Any) -> Any:
        with self.lock:
            return getattr(self._controller(), method)(*arguments)

    tell = call

    def open(self, gateway: Any) -> Any:
        channel = gateway.newchannel()
        errors: list[str] = []  # since the last answer

        def serve(message: str) -> None:
            answered, method, arguments = json.loads(message)
            result = None
            try:
                result = self.call(method, *arguments)
            except Exception:
                errors.append(traceback.format_exc())
            if answered:
                answer = {"error": "".join(errors)} if errors else {"result": result}
                errors.clear()
                with suppress(OSError):
                    channel.send(json.dumps(answer))

        channel.setcallback(serve)
        self._channels.append(channel)
        return channel

    def stop_workers(self) -> None:
        for channel in self._channels:
            with suppress(OSError):
                channel.send(_STOP)


class ControllerLost(KeyboardInterrupt):
    """pytest ends its session on this."""


class WorkerLink:
    def __init__(self, channel: Any, stop: threading.Event) -> None:
        self._channel = channel
        self._answers: queue.SimpleQueue[str] = queue.SimpleQueue()

        def receive(message: str) -> None:
            if message in (_STOP, _CLOSED):
                stop.set()
            if message != _STOP:
                self._answers.put(message)

        channel.setcallback(receive, endmarker=_CLOSED)

    def _send(self, *message: Any) -> None:
        try:
            self._channel.send(json.dumps(message))
        except OSError:
            raise ControllerLost from None

    def tell(self, method: str, *arguments: Any) -> None:
        """Does not wait. An error shows in the next call."""
        self._send(False, method, arguments)

    def call(self, method: str, *arguments: Any) -> Any:
        self._send(True, method, arguments)
        if (message := self._answers.get()) == _CLOSED:
            raise ControllerLost
        answer = json.loads(message)
        if "error" in answer:
            raise RuntimeError(f"the controller failed:\n{answer['error']}")
        return answer["result"]
