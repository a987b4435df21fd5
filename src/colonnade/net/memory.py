"""Parties as threads of one process. Messages are encoded just as they are for gRPC."""

from collections.abc import Sequence

from colonnade.net import relay
from colonnade.net.channel import Channel
from colonnade.net.link import Inbox
from colonnade.net.meter import Meter
from colonnade.net.network import LABEL_HOLDER, Network


class _MemoryLink:
    def __init__(self, inbox: Inbox, peers_inbox: Inbox) -> None:
        self.inbox = inbox
        self._peers_inbox = peers_inbox

    @property
    def backlog_bytes(self) -> int:
        return self._peers_inbox.held_bytes

    def put(self, frame: bytes) -> None:
        self._peers_inbox.deliver(frame)

    def close(self) -> None:
        pass


def channel_pair(first: str, second: str) -> tuple[Channel, Channel]:
    """The end that `first` holds and the end that `second` holds, each with a meter of its own."""
    from_first, from_second = Inbox(first), Inbox(second)
    return (
        Channel(_MemoryLink(from_second, from_first), Meter()),
        Channel(_MemoryLink(from_first, from_second), Meter()),
    )


def connect_in_process(names: Sequence[str]) -> list[Network]:
    """One network for each party, the label holder's first. Run each in a thread of its own."""
    secrets = {name: relay.new_secret() for name in names[1:]}
    pinned = {name: relay.public_key(secret) for name, secret in secrets.items()}
    spokes, partners = {}, []
    for party, name in enumerate(names[1:], start=1):
        spokes[party], channel = channel_pair(names[LABEL_HOLDER], name)
        keys = relay.RelayKeys(secrets[name], pinned)
        partners.append(Network(names, party, {LABEL_HOLDER: channel}, Meter(), keys))
    return [Network(names, LABEL_HOLDER, spokes, Meter()), *partners]
