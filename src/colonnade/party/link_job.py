"""The start of every job: agree on it, then find the rows that all parties have."""

from colonnade.linking.exact import Link, link_exact
from colonnade.mpc.session import Session
from colonnade.net.network import LABEL_HOLDER, Network
from colonnade.party.jobs import Job, Proposal
from colonnade.party.own_data import OwnData


def propose(network: Network, job: Job) -> Session:
    """Send the job to every partner. One that objects stops it before it sends anything."""
    for partner in range(1, len(network.names)):
        network.channel(partner).send_record("job", Proposal.of(job))
    return Session(network, job.disclosures)


def receive_job(network: Network) -> Job:
    return network.channel(LABEL_HOLDER).receive_record("job", Proposal).read(network.names)


def run_link(session: Session, own: OwnData) -> Link:
    """Every party calls this with its own table."""
    with session.network.meter.phase("link"):
        return link_exact(session, own.ids.keys)
