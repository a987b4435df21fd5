"""Why a call was not greeted, and the mend. gRPC tells most causes apart only in its text."""

from typing import Any, Literal, NamedTuple

from colonnade.net.grpc_setup import DRAINING, grpc

Reason = Literal["address", "certificate", "version", "busy"]


class Diagnosis(NamedTuple):
    reason: Reason
    text: str


_TRUST_US = (
    "Ask its operator to run `colonnade trust` on your current card: yours may be unknown there, "
    "revoked, or from before your last `colonnade renew`."
)
MALFORMED = Diagnosis("address", "that is not HOST:PORT. Write it like telco.example:7443.")
SILENT = Diagnosis(
    "address", "it does not answer. Check the address, and that firewalls let that port through."
)
OURS_EXPIRED = Diagnosis(
    "certificate", "your own certificate has expired. Run `colonnade renew`, and send the new card."
)
HUNG_UP = Diagnosis(
    "certificate",
    "it showed the pinned certificate and hung up, most likely because it does not trust yours. "
    + _TRUST_US,
)
_NOT_PINNED = Diagnosis("certificate", f"it does not trust your certificate. {_TRUST_US}")
_THEIRS_EXPIRED = Diagnosis(
    "certificate",
    "its certificate has expired, or is not valid yet. Check this machine's clock, then ask its "
    "operator to run `colonnade renew`.",
)
_THEIRS_WRONG = Diagnosis(
    "certificate",
    "the certificate shown there is not the pinned one. Check the address, and that no proxy ends "
    "TLS on the way. If it has renewed, run `colonnade trust` on its new card.",
)
_FULL = Diagnosis(
    "busy",
    "it is running as many jobs as it allows. Try again later, or ask its operator about "
    "--max-jobs.",
)
_DRAINING = Diagnosis("busy", "it is shutting down. Try again once it has restarted.")
_OTHER_PROGRAM = Diagnosis(
    "version",
    "it runs another program, or a version of Colonnade that differs too much. Install the same "
    "release at both.",
)
_NOBODY = Diagnosis(
    "address", "nothing listens there. Check the port, and that `colonnade serve` is running."
)
_UNKNOWN_HOST = Diagnosis("address", "that host name is unknown. Check its spelling.")
_NOT_TLS = Diagnosis(
    "address",
    "the connection broke, or something else answers there. Check the port, any proxy on the way, "
    "and that `colonnade serve` is running.",
)


def mentions(call: Any, *phrases: str) -> bool:
    details = (call.details() or "").lower()
    return any(phrase in details for phrase in phrases)


def diagnose(call: Any) -> Diagnosis:
    """`call` has ended without the listener's greeting."""
    code = call.code()
    if code is grpc.StatusCode.RESOURCE_EXHAUSTED:
        return _DRAINING if call.details() == DRAINING else _FULL
    if code is grpc.StatusCode.UNAUTHENTICATED:
        return _NOT_PINNED
    if code is grpc.StatusCode.UNIMPLEMENTED:
        return _OTHER_PROGRAM
    if mentions(call, "certificate has expired", "not yet valid"):
        return _THEIRS_EXPIRED
    if mentions(call, "certificate_verify_failed", "hostname verification", "not in peer cert"):
        return _THEIRS_WRONG
    if mentions(call, "connection refused"):
        return _NOBODY
    if mentions(call, "errors resolving", "dns resolution", "lookup failed"):
        return _UNKNOWN_HOST
    if mentions(call, "timeout", "timed out", "unreachable", "no route"):
        return SILENT
    if mentions(call, "handshake"):
        return _NOT_TLS
    return HUNG_UP
