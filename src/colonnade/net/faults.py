"""Why a job ended early. Only a code and a party's name are ever sent, never an error's text."""

from enum import IntEnum

from colonnade.errors import ColonnadeError, PeerError


class Cause(IntEnum):
    FAILED = 1
    REFUSED = 2
    INTERRUPTED = 3
    LOST = 4
    SILENT = 5
    UNEXPECTED = 6
    UNREACHABLE = 7


_WORDING = {
    Cause.FAILED: "stopped with an error of its own.",
    Cause.REFUSED: "stopped because its input or policy does not allow the job.",
    Cause.INTERRUPTED: "was interrupted.",
    Cause.LOST: "died or lost its connection.",
    Cause.SILENT: "stopped answering: it hangs, or the network drops its traffic.",
    Cause.UNEXPECTED: "sent something unexpected.",
    Cause.UNREACHABLE: "could not be reached.",
}


class FaultError(PeerError):
    """A PeerError whose cause has a code, so that it can be passed on to the other parties."""

    def __init__(self, party: str, code: Cause, detail: str | None = None) -> None:
        super().__init__(party, detail or _WORDING[code])
        self.code = code


def blame(error: BaseException, me: str) -> tuple[Cause, str]:
    """Reduce an exception to what the other parties may know of it: a cause and a party."""
    if isinstance(error, FaultError):
        return error.code, error.party
    if isinstance(error, PeerError):
        return Cause.UNEXPECTED, error.party
    if isinstance(error, KeyboardInterrupt | SystemExit):
        return Cause.INTERRUPTED, me
    if isinstance(error, ColonnadeError) and error.exit_status == 2:
        return Cause.REFUSED, me
    return Cause.FAILED, me
