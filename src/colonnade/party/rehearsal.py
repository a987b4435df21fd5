"""Run a job's partners on this machine, each in its own process, behind gRPC with mutual TLS.

Partners start before anything heavy is imported here, so that all parties load at the same time.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from colonnade.errors import InputError
from colonnade.net.faults import Cause, FaultError
from colonnade.net.meter import Meter
from colonnade.party import pipe
from colonnade.party.process import Kind, PartnerProcess
from colonnade.party.setup import Setup

if TYPE_CHECKING:
    from colonnade.net.network import Network

_EXPLANATION_SECONDS = 2.0  # How long a partner that has left the job gets to say why.


class Rehearsal:
    def __init__(
        self, caller: str, partners: Mapping[str, PartnerProcess], patience: float | None
    ) -> None:
        from colonnade.net.certificates import new_identity
        from colonnade.net.grpc_setup import PATIENCE

        self._partners = partners
        self._patience = patience or PATIENCE
        self._identity = new_identity(caller)
        self._ready: dict[str, pipe.Ready] = {}
        for partner in partners.values():
            partner.tell(pipe.Listen(self._identity.certificate, self._patience))

    def wait_until_ready(self) -> set[str]:
        """Wait for the partners to read their tables. Gives the named columns that any one has."""
        self._ready = self._ready or self._collect(pipe.Ready)
        return {name for ready in self._ready.values() for name in ready.found}

    def connect(self, meter: Meter, names: tuple[str, ...]) -> "Network":
        """Dial every partner. `names` is the job's order of parties."""
        from colonnade.net.dial import dial
        from colonnade.net.network import LABEL_HOLDER, Network

        self.wait_until_ready()
        roster = pipe.Roster(names, {name: each.relay_key for name, each in self._ready.items()})
        channels = {}
        try:
            for party, name in enumerate(names[1:], start=1):
                self._partners[name].tell(roster)
                ready = self._ready[name]
                channels[party] = dial(
                    ready.address, self._identity, ready.certificate, meter, patience=self._patience
                )
        except BaseException as error:
            Network(names, LABEL_HOLDER, channels, meter).abort(error)
            raise
        return Network(names, LABEL_HOLDER, channels, meter)

    def results(self) -> dict[str, pipe.Done]:
        """What each partner has for its operator. Call it once the network is closed."""
        return self._collect(pipe.Done)

    def _collect(self, kind: type[Kind]) -> dict[str, Kind]:
        return {name: each.expect(kind, self._patience) for name, each in self._partners.items()}


@contextmanager
def rehearse(
    setups: Sequence[Setup], sources: Mapping[str, Any], *, trees: bool, patience: float | None
) -> Iterator[Rehearsal]:
    """Start every party but the first, and stop them however the block ends."""
    if patience is not None and not 1 <= patience <= 86_400:
        raise InputError(f"timeout must be between 1 and 86400 seconds, not {patience}.")
    partners: dict[str, PartnerProcess] = {}
    with ExitStack() as running:
        for setup in setups[1:]:
            partners[setup.name] = partner = PartnerProcess(setup.name)
            running.callback(partner.stop)
            partner.tell(pipe.Start(setup, trees))
        for setup in setups[1:]:
            if setup.path is None:
                partners[setup.name].tell(_rows(sources[setup.name], setup.name))
        try:
            yield Rehearsal(setups[0].name, partners, patience)
        except FaultError as error:
            # The channel carries only a code. The operator, who is our caller, may know more.
            if error.party in partners and error.code is not Cause.SILENT:
                raise partners[error.party].own_error(_EXPLANATION_SECONDS) or error from None
            raise


def _rows(source: Any, party: str) -> pipe.Rows:
    from colonnade.tables.reading import read_table

    table = read_table(source, party=party)
    for name, dtype in table.frame.schema.items():
        if dtype.is_object():
            raise table.error("it holds Python objects. Convert or drop it.", column=name)
    return pipe.Rows(table.frame.write_ipc(None).getvalue())
