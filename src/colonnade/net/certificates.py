"""A party's TLS key and self-signed certificate."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from functools import cached_property

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from colonnade.errors import InputError

# A pinned certificate identifies its owner at any address, so all carry one reserved host name.
HOST_NAME = "colonnade.invalid"
_MAX_NAME_BYTES = 64  # X.509's limit for a common name.


@dataclass(frozen=True)
class Identity:
    """Both in PEM. The certificate is public, and may be followed by those of its issuers."""

    key: bytes = field(repr=False)
    certificate: bytes

    @cached_property
    def expires(self) -> datetime:
        return expiry(self.certificate)

    @property
    def expired(self) -> bool:
        return self.expires <= datetime.now(UTC)


def new_identity(name: str, lifetime: timedelta = timedelta(days=7)) -> Identity:
    """A fresh P-256 key, and a certificate for it that cannot vouch for any other."""
    if not name.isprintable() or not 0 < len(name.encode()) <= _MAX_NAME_BYTES:
        raise InputError(f"A party's name must be 1 to {_MAX_NAME_BYTES} bytes long, not {name!r}.")
    key = ec.generate_private_key(ec.SECP256R1())
    serial = x509.random_serial_number()
    # TLS finds a trusted certificate by its subject, so namesakes must differ there.
    subject = x509.Name(
        [
            x509.NameAttribute(NameOID.COMMON_NAME, name),
            x509.NameAttribute(NameOID.SERIAL_NUMBER, f"{serial:x}"),
        ]
    )
    uses = [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH]
    now = datetime.now(UTC)
    certificate = (
        x509.CertificateBuilder()
        .subject_name(subject)
        .issuer_name(subject)
        .public_key(key.public_key())
        .serial_number(serial)
        # The peer's clock may be behind.
        .not_valid_before(min(now, now + lifetime) - timedelta(days=1))
        .not_valid_after(now + lifetime)
        .add_extension(x509.BasicConstraints(ca=False, path_length=None), critical=True)
        .add_extension(x509.SubjectAlternativeName([x509.DNSName(HOST_NAME)]), critical=False)
        .add_extension(x509.ExtendedKeyUsage(uses), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem = serialization.Encoding.PEM
    return Identity(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()),
        certificate.public_bytes(pem),
    )


def name_of(certificate: bytes) -> str:
    """The party that a certificate was made for."""
    return str(_load(certificate).subject.get_attributes_for_oid(NameOID.COMMON_NAME)[0].value)


def expiry(chain: bytes) -> datetime:
    """When the first of these certificates runs out."""
    return min(each.not_valid_after_utc for each in x509.load_pem_x509_certificates(chain))


def _load(certificate: bytes) -> x509.Certificate:
    """Parse a pin: exactly one named certificate, which TLS would not accept as an issuer."""
    try:
        (parsed,) = x509.load_pem_x509_certificates(certificate)
        (_,) = parsed.subject.get_attributes_for_oid(NameOID.COMMON_NAME)
        if not parsed.extensions.get_extension_for_class(x509.BasicConstraints).value.ca:
            return parsed
    except (ValueError, x509.ExtensionNotFound):
        pass
    raise InputError("Expected one party's own certificate in PEM, not a chain or an authority's.")
