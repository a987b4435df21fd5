"""Whom a listener lets in, and the certificate that it shows. Both may change while it runs."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from cryptography import x509

from colonnade.errors import InputError
from colonnade.net.certificates import Identity, name_of
from colonnade.net.grpc_setup import grpc
from colonnade.net.pins import Pin

Pins = tuple[Pin, ...]


@dataclass
class Pass:
    """The certificate that a caller showed, and the pin that last admitted it."""

    shown: x509.Certificate
    pin: Pin

    @property
    def party(self) -> str:
        return self.pin.party


class Gate:
    def __init__(
        self,
        identity: Identity | Callable[[], Identity],
        trusted: Iterable[bytes] | Callable[[], Pins],
        name: str | None,
    ) -> None:
        self._identity = identity if callable(identity) else lambda: identity
        if callable(trusted):
            self._pins = trusted
        else:
            fixed = tuple(map(Pin.of, trusted))
            if not fixed:
                raise InputError("A listener needs at least one trusted certificate.")
            self._pins = lambda: fixed
        self.name = name or name_of(self._identity().certificate)
        self._in_force = self._identity(), self._pins()

    def credentials(self) -> Any:
        return grpc.dynamic_ssl_server_credentials(
            self._configuration(), self._refresh, require_client_authentication=True
        )

    def admit(self, certificate: bytes) -> Pass | None:
        """Name the holder of a certificate that TLS accepted when its connection was opened."""
        shown = x509.load_pem_x509_certificate(certificate)
        pin = next((pin for pin in self._pins() if pin.admits(shown)), None)
        return Pass(shown, pin) if pin is not None and _in_date(shown) else None

    def honours(self, held: Pass) -> bool:
        pins = self._pins()
        if held.pin not in pins:
            same = (pin for pin in pins if pin.party == held.party and pin.admits(held.shown))
            held.pin = next(same, held.pin)
        return held.pin in pins and _in_date(held.shown)

    def _refresh(self) -> Any:
        """gRPC calls this before each handshake, one at a time. None keeps what it has."""
        wanted = self._identity(), self._pins()
        if wanted == self._in_force:
            return None
        self._in_force = wanted
        return self._configuration()

    def _configuration(self) -> Any:
        identity, pins = self._in_force
        # Its own certificate lets the operator ask for health, and TLS start with nobody pinned.
        anchors = [identity.certificate, *(pin.certificate for pin in pins)]
        return grpc.ssl_server_certificate_configuration(
            [(identity.key, identity.certificate)], b"\n".join(anchors)
        )


def _in_date(shown: x509.Certificate) -> bool:
    return datetime.now(UTC) < shown.not_valid_after_utc
