"""Test the way to a partner's table, without moving any data."""

from dataclasses import dataclass

from colonnade.api.arguments import Place
from colonnade.api.partners import check_timeout
from colonnade.api.sources import parse_served
from colonnade.errors import InputError
from colonnade.net.channel import Channel
from colonnade.net.dial import ConnectError
from colonnade.net.grpc_setup import PATIENCE
from colonnade.net.meter import Meter
from colonnade.net.network import LABEL_HOLDER, Network
from colonnade.party.agreement import Request, conclude, propose
from colonnade.party.home import Home
from colonnade.party.identity import Me, load_identity
from colonnade.party.terms import Terms
from colonnade.party.trust import Trust


@dataclass(frozen=True)
class Checked:
    party: str
    table: str
    terms: Terms | None


def check(
    source: str,
    party: str | None = None,
    *,
    home: Place | None = None,
    timeout: float | None = None,
    meter: Meter | None = None,
) -> Checked:
    """Ask a partner on what terms it offers a table, such as `grpcs://telco.example/customers`.

    Without `party`, any trusted party may answer. A failure raises PeerError, and names the cause:
    the address, a certificate, the version or a rule of the policy.
    """
    check_timeout(timeout)
    served, place, meter = parse_served(source), Home.find(home), meter or Meter()
    me = load_identity(place)
    channel = _dial(Trust(place), me, party, served.address, meter, timeout or PATIENCE)
    with Network((me.name, channel.peer), LABEL_HOLDER, {1: channel}, meter) as network:
        consents = propose(network, {1: Request(None, served.table)})
        conclude(network, consents, proceed=False)
    return Checked(channel.peer, served.table, consents[1].terms)


def _dial(
    trust: Trust, me: Me, party: str | None, address: str, meter: Meter, patience: float
) -> Channel:
    names = [party] if party else [card.name for card in trust.pinned() if not card.expired]
    if not names:
        raise InputError("You trust no valid card. Run `colonnade trust` on the partner's.")
    errors = []
    for name in names:
        try:
            return trust.dial(me, name, address, meter, patience=patience)
        except ConnectError as error:
            errors.append(error)
            if error.reason != "certificate":
                break
    if len(names) == 1:
        raise errors[0]
    if errors[-1].reason != "certificate":
        raise ConnectError("The partner", errors[-1].reason, errors[-1].cause)
    tried = "".join(f"\n  {error}" for error in errors)
    raise ConnectError("The partner", "certificate", f"accepted no certificate:{tried}")
