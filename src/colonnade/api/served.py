"""The caller's side of partners that serve their tables: its identity, trust and ledger."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from colonnade.api.sources import Served
from colonnade.errors import InputError
from colonnade.net.channel import Channel
from colonnade.net.grpc_setup import PATIENCE
from colonnade.net.meter import Meter
from colonnade.party.account import Account
from colonnade.party.home import Home
from colonnade.party.identity import load_identity
from colonnade.party.jobs import Job
from colonnade.party.ledger import Ledger
from colonnade.party.trust import Trust


class ServedPartners:
    def __init__(
        self, caller: str, tables: Mapping[str, Served], home: Home, patience: float | None
    ) -> None:
        self._tables, self._home, self._patience = tables, home, patience or PATIENCE
        me, self._trust = load_identity(home), Trust(home)
        if me.name != caller:
            raise InputError(
                f"The first party is {caller}, but the identity in {home.folder} is {me.name}'s. "
                f"Call your own table {me.name}, or give another --home."
            )
        for name in tables:
            self._trust.card(name)

    def relay_keys(self) -> dict[str, bytes]:
        return self._trust.relay_keys(list(self._tables))

    def dial(self, name: str, meter: Meter, wait: float) -> Channel:
        me, address = load_identity(self._home), self._tables[name].address  # It may be renewed.
        return self._trust.dial(me, name, address, meter, wait=wait, patience=self._patience)

    @contextmanager
    def account(self, job: Job) -> Iterator[Account]:
        with (
            Ledger(self._home, load_identity(self._home)) as ledger,
            ledger.job(job, caller=job.parties[0]) as account,
        ):
            yield account
