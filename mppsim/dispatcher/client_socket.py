"""A client's socket, as whole messages in and buffered bytes out."""

import socket

from mppsim.errors import SqlError
from mppsim.pgwire import backend
from mppsim.pgwire.frontend import Decoder, Message

_RECEIVE_BYTES = 2**18
_BUFFERED_BYTES = 2**16


class ClientGone(BaseException):
    """The conversation is over. Not an Exception, so that no statement's handler swallows it."""


class ClientSocket:
    def __init__(self, sock: socket.socket) -> None:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = sock
        self._received = memoryview(bytearray(_RECEIVE_BYTES))
        self._unsent = bytearray()
        self.decoder = Decoder()

    def receive(self) -> Message:
        try:
            while (message := self.decoder.next_message()) is None:
                size = self._socket.recv_into(self._received)
                if size == 0:
                    raise ClientGone
                self.decoder.feed(self._received[:size])
        except SqlError as error:
            raise self.hang_up(error) from None
        except OSError:
            raise ClientGone from None
        return message

    def send(self, data: bytes | memoryview) -> None:
        if len(self._unsent) + len(data) < _BUFFERED_BYTES:
            self._unsent += data
        else:
            self.flush()
            self._write(data)

    def flush(self) -> None:
        unsent, self._unsent = self._unsent, bytearray()
        self._write(unsent)

    def hang_up(self, error: SqlError) -> ClientGone:
        """Tell the client why, and return the exception that ends the conversation."""
        self.send(backend.error_response(error, "FATAL"))
        self.flush()
        return ClientGone()

    def _write(self, data: bytes | bytearray | memoryview) -> None:
        try:
            self._socket.sendall(data)
        except OSError:
            raise ClientGone from None
