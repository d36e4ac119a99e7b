"""The server's side of SCRAM-SHA-256."""

from functools import cache

from scramp import ScramException, ScramMechanism

from mppsim.errors import SqlError, SqlState
from mppsim.pgwire import backend
from mppsim.pgwire.frontend import Fields, Password, decode_text, violation

_MECHANISM = ScramMechanism("SCRAM-SHA-256")
OFFER = backend.sasl_offer(_MECHANISM.name)

# Deriving the keys is slow by design, so it is done once.
_derived_keys = cache(_MECHANISM.make_auth_info)


class PasswordCheck:
    """After `OFFER`, the client's two messages go to `challenge` and to `verify`."""

    def __init__(self, user: str, password: str) -> None:
        self._user = user
        self._server = _MECHANISM.make_server(lambda _: _derived_keys(password))

    def challenge(self, message: Password) -> bytes:
        fields = Fields(message.body)
        if fields.string() != _MECHANISM.name:
            raise violation("client selected an invalid SASL authentication mechanism")
        first = decode_text(fields.value() or b"")
        try:
            # libpq leaves the user name empty, which scramp refuses.
            self._server.set_client_first(first.replace(",n=,", ",n=anyone,", 1))
        except ScramException:
            raise violation("malformed SCRAM message") from None
        self._server.client_first_bare = first.split(",", 2)[2]  # the proof signs what was sent
        return backend.sasl_continue(self._server.get_server_first())

    def verify(self, message: Password) -> bytes:
        try:
            self._server.set_client_final(decode_text(message.body))
        except ScramException:
            raise SqlError(
                SqlState.INVALID_PASSWORD,
                f'password authentication failed for user "{self._user}"',
                hint='"mppsim dsn" prints a URL with the password.',
            ) from None
        return backend.sasl_final(self._server.get_server_final()) + backend.AUTHENTICATION_OK
