"""A client's socket, as whole messages in and buffered bytes out."""

import select
import socket

from mppsim.errors import SqlError
from mppsim.interrupts import CHECK_SECONDS, Interrupts
from mppsim.pgwire import backend
from mppsim.pgwire.frontend import Decoder, Message

_RECEIVE_BYTES = 2**18
_BUFFERED_BYTES = 2**16


class ClientGone(BaseException):
    """The conversation is over. Not an Exception, so that no statement's handler swallows it."""


class ClientSocket:
    """An interrupted statement does not wait for a client that is not reading.

    Sending cannot simply fail then, which would cut a message in two. The bytes are kept instead,
    the statement fails at its next check, and they go out before the next request is awaited.
    """

    def __init__(self, sock: socket.socket) -> None:
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket = sock
        self._received = memoryview(bytearray(_RECEIVE_BYTES))
        self._unsent = bytearray()
        self._is_stalled = False  # some of `_unsent` should have been sent already
        self._peeked: Message | None = None
        self.decoder = Decoder()
        self.interrupts = Interrupts()

    def await_request(self) -> bool:
        """Wait for the first bytes of the next message. False if all of it was here already."""
        if self._peek() is not None:
            return False
        self._read()
        return True

    def next_request(self) -> Message:
        """The next message, however long it takes."""
        while (message := self._peek()) is None:
            self._read()
        self._peeked = None
        return message

    def receive(self) -> Message:
        """The next message of a running statement, such as COPY, unless that is interrupted."""
        while self._peek() is None:
            self.interrupts.check()
            if self._is_ready(select.POLLIN):
                self._read()
        return self.next_request()

    def send(self, data: bytes | memoryview) -> None:
        if len(self._unsent) + len(data) >= _BUFFERED_BYTES:
            self.flush()
            if not self._is_stalled:
                self._write(data)
                return
        self._unsent += data

    def flush(self) -> None:
        unsent, self._unsent, self._is_stalled = self._unsent, bytearray(), False
        self._write(unsent)

    def hang_up(self, error: SqlError) -> ClientGone:
        """Tell the client why, and return the exception that ends the conversation."""
        self.send(backend.error_response(error, "FATAL"))
        self.flush()
        return ClientGone()

    def _peek(self) -> Message | None:
        if self._peeked is None:
            try:
                self._peeked = self.decoder.next_message()
            except SqlError as error:
                raise self.hang_up(error) from None
        return self._peeked

    def _read(self) -> None:
        try:
            if self._is_stalled:
                self._socket.sendall(self._unsent)
                self._unsent, self._is_stalled = bytearray(), False
            size = self._socket.recv_into(self._received)
        except OSError:
            raise ClientGone from None
        if size == 0:
            raise ClientGone
        self.decoder.feed(self._received[:size])

    def _write(self, data: bytes | bytearray | memoryview) -> None:
        rest = memoryview(data).cast("B")
        while rest:
            try:
                rest = rest[self._socket.send(rest, socket.MSG_DONTWAIT) :]
            except BlockingIOError:
                if self.interrupts.pending:
                    self._unsent, self._is_stalled = bytearray(rest), True
                    return
                self._is_ready(select.POLLOUT)
            except OSError:
                raise ClientGone from None

    def _is_ready(self, event: int) -> bool:
        poller = select.poll()
        poller.register(self._socket, event)
        return bool(poller.poll(CHECK_SECONDS * 1000))
