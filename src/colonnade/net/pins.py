"""What one party accepts as proof that a connection's other end is a certain peer."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

from cryptography import x509

from colonnade.net import authorities, certificates


@dataclass(frozen=True)
class Pin:
    """Either one self-signed `certificate`, or an authority's chain and a `host`.

    An authority's certificate stands for `party` only if it is made out to that DNS name.
    """

    party: str
    certificate: bytes
    host: str | None = None

    @classmethod
    def of(cls, pinned: "bytes | Self") -> Self:
        return cls(certificates.name_of(pinned), pinned) if isinstance(pinned, bytes) else pinned

    def admits(self, shown: x509.Certificate) -> bool:
        """Whether a certificate that TLS has verified is this party's.

        TLS knows only that one of all the pinned parties vouches for it, not which.
        """
        if self.host is None:
            return shown == self._anchors[0]
        return self.host in authorities.hosts(shown) and any(
            authorities.issued(authority, shown) for authority in self._anchors
        )

    def overlaps(self, other: "Pin") -> bool:
        """Whether one certificate could satisfy both."""
        keys = [anchor.public_key() for anchor in other._anchors]
        return self.host == other.host and any(each.public_key() in keys for each in self._anchors)

    @cached_property
    def _anchors(self) -> list[x509.Certificate]:
        return x509.load_pem_x509_certificates(self.certificate)
