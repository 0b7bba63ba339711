"""A client that uses nothing but a socket."""

import json
import socket

from .program import PATIENCE


class Client:
    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self._lines = self.socket.makefile("rb")
        try:
            self.socket.connect(str(path))
        except OSError:
            self.close()
            raise
        self.socket.settimeout(PATIENCE)

    def send(self, **fields):
        self.socket.sendall(json.dumps(fields).encode() + b"\n")

    def read(self):
        """The next line, or None once the tracker has closed the connection."""
        line = self._lines.readline()
        return json.loads(line) if line else None

    def ask(self, op, **fields):
        self.send(id=1, op=op, **fields)
        return self.read()

    def must(self, op, **fields):
        reply = self.ask(op, **fields)
        assert reply["ok"], reply
        return reply

    def close(self):
        self._lines.close()
        self.socket.close()
