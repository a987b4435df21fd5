"""Certificates from a company's own authority, checked before TLS can reject them unexplained."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import InvalidSignature, UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
from cryptography.x509.oid import ExtendedKeyUsageOID

from colonnade.errors import InputError
from colonnade.net.certificates import Identity

_PEM = serialization.Encoding.PEM
_HOST = re.compile(r"[a-z0-9_]([a-z0-9_.-]{0,251}[a-z0-9])?")
_USES = {ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH}


@dataclass(frozen=True)
class Issued:
    """A party's key and certificate, and what its peers pin: the issuers and one DNS name."""

    identity: Identity
    authority: bytes  # In PEM, from the issuer up to the root.
    host: str


def read_issued(
    certificate: Path, key: Path, authority: Path | bytes, host: str | None = None
) -> Issued:
    """Read PEM files. `host` picks among the certificate's DNS names; by default, the first."""
    own, *others = _read_certificates(certificate)
    if is_authority(own):
        raise InputError(
            f"{certificate} starts with an authority's certificate. Give the one that the "
            "authority issued to this party as --certificate, and the authority's as --ca."
        )
    if isinstance(authority, Path):
        others += _read_certificates(authority)
    else:
        others += x509.load_pem_x509_certificates(authority)
    chain = _chain(own, others, certificate)
    for each in (own, *chain):
        if not each.not_valid_before_utc <= datetime.now(UTC) < each.not_valid_after_utc:
            raise InputError(
                f"The certificate of {each.subject.rfc4514_string()} is valid only from "
                f"{each.not_valid_before_utc:%Y-%m-%d} to {each.not_valid_after_utc:%Y-%m-%d}."
            )
    _check_uses(own, certificate)
    names = hosts(own)
    host = host or next(iter(names), None)
    if host is None or host not in names:
        raise InputError(
            f"{certificate} needs {host or 'a DNS name with no wildcard'} among its subject "
            "alternative names: partners know this party by that name. Have it issued again."
        )
    secret = _read_key(key)
    if secret.public_key() != own.public_key():
        raise InputError(f"{key} is not the key of {certificate}.")
    plain = secret.private_bytes(
        _PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    issuers = b"".join(each.public_bytes(_PEM) for each in chain)
    return Issued(Identity(plain, own.public_bytes(_PEM) + issuers), issuers, host)


def hosts(certificate: x509.Certificate) -> list[str]:
    """The DNS names that a certificate is made out to, without wildcards."""
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except (x509.ExtensionNotFound, ValueError):
        return []
    return [
        name for name in map(str.lower, names.get_values_for_type(x509.DNSName)) if is_host(name)
    ]


def is_host(name: str) -> bool:
    return _HOST.fullmatch(name) is not None


def is_authority(certificate: x509.Certificate) -> bool:
    try:
        return certificate.extensions.get_extension_for_class(x509.BasicConstraints).value.ca
    except (x509.ExtensionNotFound, ValueError):
        return False


def issued(authority: x509.Certificate, certificate: x509.Certificate) -> bool:
    try:
        certificate.verify_directly_issued_by(authority)
    except (ValueError, TypeError, InvalidSignature, UnsupportedAlgorithm):
        return False
    return is_authority(authority)


def _chain(
    own: x509.Certificate, known: list[x509.Certificate], path: Path
) -> list[x509.Certificate]:
    chain = [own]
    # As in TLS, a root's own signature is not checked: many that are still in use have SHA-1.
    while chain[-1] is own or chain[-1].issuer != chain[-1].subject:
        issuers = [each for each in known if each not in chain and issued(each, chain[-1])]
        if not issuers:
            raise InputError(
                f"{path} depends on the authority {chain[-1].issuer.rfc4514_string()}, whose "
                "certificate is missing. Give --ca a file with every issuer, up to the root."
            )
        # A bundle may still hold an authority's earlier certificate for the same key.
        chain.append(max(issuers, key=lambda each: each.not_valid_after_utc))
    return chain[1:]


def _check_uses(own: x509.Certificate, path: Path) -> None:
    try:
        uses = own.extensions.get_extension_for_class(x509.ExtendedKeyUsage).value
    except x509.ExtensionNotFound:
        return
    if not _USES.issubset(uses):
        raise InputError(
            f"{path} must allow both TLS server and client authentication (serverAuth and "
            "clientAuth). Have it issued again."
        )


def _read_certificates(path: Path) -> list[x509.Certificate]:
    try:
        found = x509.load_pem_x509_certificates(_read(path))
        for each in found:
            len(each.extensions)  # They are parsed on first use.
    except InputError:
        raise
    except (ValueError, x509.InvalidVersion, x509.DuplicateExtension):
        raise InputError(
            f"{path} holds no readable certificate in PEM. `openssl x509` converts other forms."
        ) from None
    return found


def _read_key(path: Path) -> PrivateKeyTypes:
    content = _read(path)
    try:
        key = serialization.load_pem_private_key(content, password=None)
    except TypeError:
        raise InputError(
            f"{path} is protected by a passphrase. Remove that with `openssl pkey`."
        ) from None
    except (ValueError, UnsupportedAlgorithm):
        raise InputError(f"{path} holds no private key in PEM.") from None
    if isinstance(key, rsa.RSAPrivateKey) and key.key_size >= 2048:
        return key
    if isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name in ("secp256r1", "secp384r1"):
        return key
    raise InputError(f"{path} must be a P-256 or P-384 key, or RSA of at least 2,048 bits.")


def _read(path: Path) -> bytes:
    try:
        return path.expanduser().read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None
