"""Admitting a client: its first message, its password, and then a session of its own."""

import hmac
import re
import secrets
import socket
import threading
from contextlib import ExitStack, suppress
from functools import partial

from mppsim import faults
from mppsim.dispatcher.coordinator import Coordinator
from mppsim.dispatcher.frontend.admission import MAX_CONNECTIONS, Admission, too_many_clients
from mppsim.dispatcher.frontend.client_commands import Conversation
from mppsim.dispatcher.frontend.client_results import ArrowResults, RowResults
from mppsim.dispatcher.frontend.client_socket import ClientGone, ClientSocket
from mppsim.dispatcher.session import Session
from mppsim.errors import SqlError, SqlState
from mppsim.pgwire import ARROW_RESULTS_OPTION, backend, frontend, scram
from mppsim.sql.statements import Notice

_SIGNAL_CHECK_SECONDS = 0.25
_AUTHENTICATION_SECONDS = 60
_CANCEL_SEED = secrets.token_bytes(32)


def serve(coordinator: Coordinator) -> None:
    """Accept clients for ever, each on a thread of its own."""
    admission, connections = Admission(), threading.Semaphore(MAX_CONNECTIONS)

    def serve_one(sock: socket.socket) -> None:
        try:
            serve_client(sock, coordinator, admission)
        finally:
            connections.release()

    # Any thread may receive SIGTERM, but its handler runs only once this one wakes.
    coordinator.listener.settimeout(_SIGNAL_CHECK_SECONDS)
    while True:
        try:
            sock, _ = coordinator.listener.accept()
        except TimeoutError:
            continue
        if connections.acquire(blocking=False):
            threading.Thread(target=serve_one, args=(sock,), daemon=True).start()
        else:
            with sock, suppress(OSError):
                sock.send(backend.error_response(too_many_clients(), "FATAL"))


def serve_client(sock: socket.socket, coordinator: Coordinator, admission: Admission) -> None:
    """Talk to one client until it leaves."""
    with sock, suppress(ClientGone, OSError), ExitStack() as cleanup:
        client = ClientSocket(sock)
        address = sock.getpeername()[:2]
        sock.settimeout(_AUTHENTICATION_SECONDS)
        startup = _await_startup(client, coordinator)
        try:
            user, database, options = _identify(startup.parameters)
            _authenticate(client, user, coordinator.password)
            wants_arrow = options.pop(ARROW_RESULTS_OPTION, None) == "on"
            notify = partial(_send_notice, client)
            session = Session(coordinator, user, database, address, notify, options)
            cleanup.callback(session.close)
            cleanup.enter_context(admission.admitted(sock, session.dispatcher.cancel))
        except SqlError as error:
            raise client.hang_up(error) from None
        sock.settimeout(None)
        client.interrupts = session.interrupts
        cleanup.enter_context(faults.serving(session.id, session.check_interrupt))
        try:
            client.send(backend.cancel_key(session.id, _cancel_secret(session.id)))
            results = ArrowResults(client) if wants_arrow else RowResults(client)
            Conversation(client, session, results).run()
        except faults.Fatal as fatal:
            raise client.hang_up(fatal.error) from None


def _await_startup(client: ClientSocket, coordinator: Coordinator) -> frontend.Startup:
    while isinstance(message := client.next_request(), frontend.EncryptionRequest):
        client.send(backend.NO_ENCRYPTION)
        client.flush()
    if isinstance(message, frontend.CancelRequest):
        session = coordinator.sessions.get(message.session_id)
        if session and hmac.compare_digest(message.secret, _cancel_secret(message.session_id)):
            session.dispatcher.cancel()
        raise ClientGone
    assert isinstance(message, frontend.Startup)
    extensions = [name for name in message.parameters if name.startswith("_pq_.")]
    if message.minor_version or extensions:
        client.send(backend.negotiate_version(extensions))
    return message


def _cancel_secret(session_id: int) -> bytes:
    return hmac.digest(_CANCEL_SEED, str(session_id).encode(), "sha256")[:4]


def _identify(parameters: dict[str, str]) -> tuple[str, str, dict[str, str]]:
    """The user, the database and the settings that a startup message asks for."""
    settings = {name: value for name, value in parameters.items() if not name.startswith("_pq_.")}
    user = settings.pop("user", "")
    if not user:
        raise frontend.violation("no user name specified in startup packet")
    database = settings.pop("database", "") or user
    return user, database, _command_line_settings(settings.pop("options", "")) | settings


def _command_line_settings(options: str) -> dict[str, str]:
    """Read `-c name=value` and `--name=value`, where a backslash protects a space."""
    words = (re.sub(r"\\(.)", r"\1", word) for word in re.findall(r"(?:\\.|\S)+", options))
    settings = {}
    for word in words:
        argument = word + next(words, "") if word == "-c" else word
        match = re.fullmatch(r"-[c-]([^=]+)=(.*)", argument, re.DOTALL)
        if not match:
            message = f"invalid command-line argument for server process: {argument}"
            raise SqlError(SqlState.SYNTAX_ERROR, message)
        settings[match[1].replace("-", "_")] = match[2]
    return settings


def _authenticate(client: ClientSocket, user: str, password: str) -> None:
    check = scram.PasswordCheck(user, password)
    client.send(scram.OFFER)
    for step in (check.challenge, check.verify):
        client.flush()
        message = client.next_request()
        assert isinstance(message, frontend.Password)
        client.send(step(message))
    client.decoder.phase = frontend.Phase.READY


def _send_notice(client: ClientSocket, notice: Notice) -> None:
    client.send(backend.notice_response(notice.level, notice.message, notice.hint))
    client.flush()
