"""A party's secrets, kept in its home, and the public card that goes with them."""

from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path

from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from cryptography.hazmat.primitives.serialization import load_pem_private_key
from cryptography.x509 import load_pem_x509_certificate

from colonnade.errors import InputError
from colonnade.net import relay
from colonnade.net.authorities import Issued
from colonnade.net.certificates import Identity, new_identity
from colonnade.net.pins import Pin
from colonnade.party import home_files
from colonnade.party.card import Card, make_card, parse_card, read_card, verify
from colonnade.party.home import Home
from colonnade.party.names import check_name
from colonnade.party.outputs import replace_private, writing

__all__ = [
    "LIFETIME",
    "Card",
    "Me",
    "card_path",
    "create_identity",
    "find_identity",
    "identity_path",
    "load_identity",
    "read_card",
    "renew_identity",
    "verify",
]

FORMAT = 1
LIFETIME = timedelta(days=730)


@dataclass(frozen=True)
class Me:
    card: Card
    tls: Identity = field(repr=False)
    relay_secret: bytes = field(repr=False)
    _signer: Ed25519PrivateKey = field(repr=False, compare=False)

    @property
    def name(self) -> str:
        return self.card.name

    @property
    def signing_key(self) -> bytes:
        """The public key that checks `sign`. Renewals keep it."""
        return self.card.signing_key

    def sign(self, message: bytes) -> bytes:
        return self._signer.sign(message)


class _Stored(home_files.Versioned):
    card: str
    tls_certificate: str
    tls_key: str
    relay_secret: bytes
    signing_secret: bytes


def identity_path(home: Home) -> Path:
    return home.folder / "identity.json"


def card_path(home: Home, name: str) -> Path:
    return home.folder / f"{name}.card"


def create_identity(
    home: Home, name: str, *, lifetime: timedelta = LIFETIME, issued: Issued | None = None
) -> Me:
    """New keys, with a self-signed certificate unless an authority has `issued` one."""
    check_name(name)
    with home_files.changing(home):
        if (me := find_identity(home)) is not None:
            if not card_path(home, me.name).exists():
                _write_card(home, me.card)
            raise InputError(
                f"{home.folder} already holds the identity of {me.name}, whose card is "
                f"{card_path(home, me.name)}. Run `colonnade renew` for a new certificate, or "
                "choose another --home."
            )
        me = _certify(name, relay.new_secret(), Ed25519PrivateKey.generate(), lifetime, issued)
        _write_card(home, me.card)  # First, so that an interrupted `init` can simply be repeated.
        _write_secrets(home, me)
    return me


def renew_identity(
    home: Home, *, lifetime: timedelta = LIFETIME, issued: Issued | None = None
) -> Me:
    """Replace the TLS key and certificate. The signing and relay keys stay."""
    load_identity(home)  # Before `changing` makes a folder of a mistyped home.
    with home_files.changing(home):
        old = load_identity(home)
        me = _certify(old.name, old.relay_secret, old._signer, lifetime, issued)
        if me.card.fingerprint == old.card.fingerprint:  # Reissued by the same authority.
            me = Me(old.card, me.tls, old.relay_secret, old._signer)
        _write_secrets(home, me)  # First, so that no card is ever handed out without its key.
        _write_card(home, me.card)
    return me


def load_identity(home: Home) -> Me:
    if (me := find_identity(home)) is None:
        raise InputError(
            f"There is no identity in {home.folder}. Run `colonnade init NAME` first, or give "
            "the right --home."
        )
    return me


def find_identity(home: Home) -> Me | None:
    path = identity_path(home)
    if (stored := home_files.read(path, _Stored, FORMAT)) is None:
        return None
    try:
        card = parse_card(stored.card.encode(), str(path))
        tls = Identity(stored.tls_key.encode(), stored.tls_certificate.encode())
        signer = Ed25519PrivateKey.from_private_bytes(stored.signing_secret)
        certificate = load_pem_x509_certificate(tls.certificate)
        if (
            signer.public_key().public_bytes_raw() == card.signing_key
            and relay.public_key(stored.relay_secret) == card.relay_key
            and load_pem_private_key(tls.key, None).public_key() == certificate.public_key()
            and card.pin.admits(certificate)
        ):
            return Me(card, tls, stored.relay_secret, signer)
    except (ValueError, TypeError, UnsupportedAlgorithm):
        pass
    raise home_files.damaged(path)


def _certify(
    name: str, secret: bytes, signer: Ed25519PrivateKey, lifetime: timedelta, issued: Issued | None
) -> Me:
    if issued is None:
        tls = new_identity(name, lifetime)
        pin = Pin(name, tls.certificate)
    else:
        tls, pin = issued.identity, Pin(name, issued.authority, issued.host)
    signing_key = signer.public_key().public_bytes_raw()
    return Me(
        make_card(pin, relay.public_key(secret), signing_key, signer.sign), tls, secret, signer
    )


def _write_secrets(home: Home, me: Me) -> None:
    certificate, key = me.tls.certificate.decode(), me.tls.key.decode()
    signing_secret = me._signer.private_bytes_raw()
    stored = _Stored(FORMAT, me.card.text, certificate, key, me.relay_secret, signing_secret)
    home_files.write(identity_path(home), stored)


def _write_card(home: Home, card: Card) -> None:
    path = card_path(home, card.name)
    replace_private(path, card.text.encode())
    with writing(path):
        path.chmod(0o644)  # Copies keep the mode, and are meant for others to read.
