"""A partner's side of any job: check the proposal, then run the same function as everyone."""

from dataclasses import dataclass, field
from typing import Any

import polars as pl

from colonnade.errors import PeerError
from colonnade.mpc.session import Session
from colonnade.net.network import Network
from colonnade.party.jobs import LinkJob, PredictJob, TrainJob
from colonnade.party.link_job import receive_job, run_link
from colonnade.party.own_data import OwnData, folder_of
from colonnade.party.setup import Setup


@dataclass(frozen=True)
class Kept:
    """What a finished job leaves for the partner's own operator."""

    notes: list[str] = field(default_factory=list)
    linked_ids: pl.DataFrame | None = None


def prepare(setup: Setup, rows: Any = None) -> OwnData:
    """Read the table before any job is accepted, so that its faults cost no other party's data."""
    if setup.id_columns:
        return OwnData.read(setup, rows)
    from colonnade.party.store import load_part

    return OwnData.read(setup, rows, load_part(folder_of(setup)).id_columns)


def answer(network: Network, own: OwnData) -> Kept:
    """Take part in the job that the label holder proposes."""
    job = receive_job(network)
    session = Session(network, job.disclosures)
    match job:
        case LinkJob():
            return Kept(linked_ids=own.ids.typed[run_link(session, own).rows])
        case TrainJob():
            return _train(session, job, own)
        case PredictJob():
            return _predict(session, job, own)


# These import on demand, so that a link never loads the tree kernels.
def _train(session: Session, job: TrainJob, own: OwnData) -> Kept:
    from colonnade.party.store import save_part
    from colonnade.party.train_job import run_train

    if not own.features():
        raise own.table.error("no column is left besides the id. Leave this party out.")
    part = run_train(session, job, own).part
    save_part(folder_of(own.setup), part)
    return Kept(notes=part.joint.encoding.notes)


def _predict(session: Session, job: PredictJob, own: OwnData) -> Kept:
    from colonnade.party.predict_job import run_predict
    from colonnade.party.store import load_part, require_same_model

    part = load_part(folder_of(own.setup))
    require_same_model(part, job.model_id)
    if (job.protection, job.parties) != (part.plan.protection, part.parties):
        raise PeerError(job.parties[0], "asked for scores on other terms than those of training.")
    run_predict(session, part, own)
    return Kept()
