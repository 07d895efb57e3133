"""The network between a station and its peers, which can be cut or held up."""

import contextlib
import socket
import threading

from harness import free_ports


class Relay:
    """Passes a station's three ports on, as a network would."""

    def __init__(self, target):
        self.port = free_ports()
        self._open = []
        self._answers_pass = threading.Event()
        self._answers_pass.set()
        for offset in range(3):
            listener = socket.create_server(("127.0.0.1", self.port + offset))
            in_background(self._accept, listener, target + offset)

    def cut(self):
        """Break every connection, and return how many there were."""
        count = 0
        while self._open:
            with contextlib.suppress(OSError):
                self._open.pop().shutdown(socket.SHUT_RDWR)
                count += 1
        return count

    @contextlib.contextmanager
    def holding_answers(self):
        """What the station sends arrives only after the block."""
        self._answers_pass.clear()
        try:
            yield
        finally:
            self._answers_pass.set()

    def _accept(self, listener, target):
        while True:
            near, _ = listener.accept()
            in_background(self._join, near, target)

    def _join(self, near, target):
        with (
            contextlib.suppress(OSError),
            near,
            socket.create_connection(("127.0.0.1", target)) as far,
        ):
            self._open.append(near)
            in_background(self._pass_on, far, near, self._answers_pass.wait)
            self._pass_on(near, far)

    def _pass_on(self, source, sink, wait=lambda: None):
        with contextlib.suppress(OSError):
            while data := source.recv(1 << 16):
                wait()
                sink.sendall(data)
        with contextlib.suppress(OSError):
            sink.shutdown(socket.SHUT_RDWR)


def in_background(work, *arguments):
    thread = threading.Thread(target=work, args=arguments, daemon=True)
    thread.start()
    return thread
