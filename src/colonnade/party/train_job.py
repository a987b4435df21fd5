"""Train the joint model on the linked rows, and the label holder's fallback on all of its own."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass

import numpy as np

from colonnade.linking.exact import Link
from colonnade.models.trees import boosting
from colonnade.models.trees.plan import Plan
from colonnade.mpc.disclosure import Protection
from colonnade.mpc.session import LABEL_HOLDER
from colonnade.party.agreement import JobSession
from colonnade.party.enough_rows import require_enough_rows
from colonnade.party.jobs import TrainJob
from colonnade.party.link_job import run_link
from colonnade.party.overlap import require_rows
from colonnade.party.own_data import OwnData
from colonnade.party.resuming import agreed_journal, digest_inputs
from colonnade.party.store import Part, Trees
from colonnade.party.supervision import LEAST_TRAINING_ROWS, Supervision


@dataclass(frozen=True)
class Outcome:
    link: Link
    part: Part
    trained: boosting.Trained


def run_train(
    session: JobSession,
    job: TrainJob,
    own: OwnData,
    supervision: Supervision | None = None,
    on_link: Callable[[], None] = lambda: None,
    on_round: Callable[[int], None] | None = None,
) -> Outcome:
    """Every party calls this with its own table. Only the label holder has `supervision`."""
    link = run_link(session, own)
    require_rows(own, job.parties, link, LEAST_TRAINING_ROWS)
    meter, bins = session.network.meter, job.plan.settings.bins
    with meter.phase("encode"):
        if supervision is None:  # A partner does not know which rows are held out.
            targets, encoding = None, own.fit(link.rows, bins)
        else:
            targets = supervision.targets(link.rows)
            encoding = own.fit(link.rows[~targets.held_out], bins, supervision.aim.reserved)
        codes = encoding.encode(own.table, link.rows)
    on_link()
    with meter.phase("train"), ExitStack() as stack:
        session.wait_for(LABEL_HOLDER, "ready")  # So that its own mistakes cost it no quota.
        require_enough_rows(session, len(link.rows), targets)
        if job.plan.scores_holdout or job.protection is not Protection.SEALED:
            session.account.holding_out(own.ids.keys.gather(link.rows))
        journal = None
        if job.run_id is not None:
            inputs = digest_inputs(job, encoding, own.ids.keys, link.rows, codes, targets)
            folder = own.setup.unfinished_folder
            journal = stack.enter_context(agreed_journal(session, job, folder, inputs))
        trained = boosting.train(session, job.plan, encoding, codes, targets, on_round, journal)
    id_columns, joint = tuple(own.ids.typed.columns), Trees(encoding, trained.ensemble)
    part = Part(job.model_id, own.setup.name, job.parties, id_columns, job.plan, joint)
    return Outcome(link, part, trained)


def train_fallback(
    plan: Plan, own: OwnData, supervision: Supervision, on_round: Callable[[int], None] | None
) -> tuple[Trees, boosting.Trained]:
    """The model for rows that a partner lacks. Nothing is sent."""
    targets, rows = supervision.everyone, np.arange(own.table.height)
    encoding = own.fit(rows[~targets.held_out], plan.settings.bins, supervision.aim.reserved)
    trained = boosting.train_alone(
        plan, encoding, encoding.encode(own.table, rows), targets, on_round
    )
    return Trees(encoding, trained.ensemble), trained
