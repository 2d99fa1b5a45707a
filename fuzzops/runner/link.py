"""Calls from a worker to the controller, on a channel of xdist's own connection.

A test's report would come too late: a slice may last minutes, and its worker may be lost.
"""

import queue
import threading
import traceback
from collections.abc import Callable
from contextlib import suppress
from typing import Any

_STOP, _CLOSED = "stop", "closed"


class Link:
    """The controller's end of the link, which is also the whole link in a run without workers."""

    def __init__(self, controller: Callable[[], object]) -> None:
        self._controller = controller
        self._channels: list[Any] = []
        self.lock = threading.RLock()  # Each worker's calls arrive on a thread of their own.

    def call(self, method: str, *arguments: Any) -> Any:
        with self.lock:
            return getattr(self._controller(), method)(*arguments)

    def open(self, gateway: Any) -> Any:
        """Return a new channel through the gateway, on which this link answers."""
        channel = gateway.newchannel()

        def answer(request: tuple[Any, ...]) -> None:
            reply: tuple[Any, str | None]
            try:
                reply = (self.call(*request), None)
            except Exception:
                reply = (None, traceback.format_exc())
            with suppress(OSError):
                channel.send(reply)

        channel.setcallback(answer)
        self._channels.append(channel)
        return channel

    def stop_workers(self) -> None:
        for channel in self._channels:
            with suppress(OSError):
                channel.send(_STOP)


class ControllerLost(KeyboardInterrupt):
    """A worker's link has closed. It is a KeyboardInterrupt so that pytest ends its session."""


class WorkerLink:
    """A worker's end of the link: it sends each call to the controller, and waits for the reply."""

    def __init__(self, channel: Any, stop: threading.Event) -> None:
        self._channel = channel
        self._replies: queue.SimpleQueue[Any] = queue.SimpleQueue()

        def receive(message: Any) -> None:
            if message in (_STOP, _CLOSED):
                stop.set()
            if message != _STOP:
                self._replies.put(message)

        channel.setcallback(receive, endmarker=_CLOSED)

    def call(self, method: str, *arguments: Any) -> Any:
        try:
            self._channel.send((method, *arguments))
        except OSError:
            raise ControllerLost from None
        if (reply := self._replies.get()) == _CLOSED:
            raise ControllerLost
        result, error = reply
        if error:
            raise RuntimeError(f"the controller failed:\n{error}")
        return result
