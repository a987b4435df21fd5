"""Run one function as several parties, each with a Session of its own."""

from parties import run_networks

from colonnade.mpc.disclosure import Disclosure
from colonnade.mpc.session import Session


def run_sessions(function, parties=2, permitted=frozenset(Disclosure)):
    """Each party's result of function(session), the label holder's first."""
    return run_networks(lambda network: function(Session(network, permitted)), parties)
