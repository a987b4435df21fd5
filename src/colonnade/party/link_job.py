"""The start of every job: find the rows that all parties have."""

from colonnade.linking.exact import Link, link_exact
from colonnade.party.agreement import JobSession
from colonnade.party.own_data import OwnData


def run_link(session: JobSession, own: OwnData) -> Link:
    """Every party calls this with its own table."""
    with session.network.meter.phase("link"):
        link = link_exact(session, own.ids.keys, session.account.submitted)
    session.account.linked(len(link.rows))
    return link
