"""A company's certificate authority, which writes its files as an IT department would."""

import secrets
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

PEM = serialization.Encoding.PEM
BOTH_USES = (ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH)


class Authority:
    def __init__(self, folder, name="Root CA", parent=None):
        self.folder = folder
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.name = _named(name)
        marks = [x509.BasicConstraints(ca=True, path_length=None)]
        self.chain = (parent or self)._sign(self.name, self.key, timedelta(days=3000), marks)
        self.chain += parent.chain if parent else b""
        self.path = self._file(self.chain)

    def issue(self, *hosts, lifetime=timedelta(days=90), uses=BOTH_USES, key=None):
        """The arguments for `init` or `renew`."""
        key = key or ec.generate_private_key(ec.SECP256R1())
        marks = [x509.ExtendedKeyUsage(uses)]
        if hosts:
            marks.append(x509.SubjectAlternativeName([x509.DNSName(host) for host in hosts]))
        secret = key.private_bytes(
            PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        certificate = self._sign(_named("A server"), key, lifetime, marks)
        return {"certificate": self._file(certificate), "key": self._file(secret), "ca": self.path}

    def _sign(self, subject, key, lifetime, marks):
        now = datetime.now(UTC)
        builder = x509.CertificateBuilder(
            self.name,
            subject,
            key.public_key(),
            x509.random_serial_number(),
            now - timedelta(days=9),
            now + lifetime,
        )
        identifiers = (
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key()),
        )
        for mark in (*marks, *identifiers):
            builder = builder.add_extension(mark, critical=isinstance(mark, x509.BasicConstraints))
        return builder.sign(self.key, hashes.SHA256()).public_bytes(PEM)

    def _file(self, content):
        path = self.folder / f"{secrets.token_hex(4)}.pem"
        path.write_bytes(content)
        return path


def _named(name):
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, name)])
