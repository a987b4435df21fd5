"""The label holder's work in training: lead the job, add the fallback, compare the two and save."""

import threading
from collections.abc import Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from typing import Any, Self

import msgspec
import numpy as np

from colonnade.api.accounts import link_facts
from colonnade.arrays import Integers, Reals
from colonnade.errors import InputError
from colonnade.models.trees.plan import Plan, Settings
from colonnade.mpc.disclosure import Protection
from colonnade.party.agreement import JobSession
from colonnade.party.jobs import TrainJob
from colonnade.party.overlap import overlap_notes
from colonnade.party.own_data import OwnData
from colonnade.party.store import HolderPart, save_part
from colonnade.party.supervision import Aim, Supervision
from colonnade.party.train_job import run_train, train_fallback
from colonnade.report import metrics
from colonnade.report.monitor import Monitor


def read_settings(given: Mapping[str, Any], aim: Aim) -> Settings:
    # A grid search gives NumPy's scalars.
    plain = {name: v.item() if isinstance(v, np.generic) else v for name, v in given.items()}
    try:
        settings = msgspec.convert(plain, Settings)
    except msgspec.ValidationError as error:
        raise InputError(str(error)) from None
    if settings.early_stopping and not aim.holds_out:
        raise InputError("Early stopping watches the holdout, so it cannot go with --holdout 0.")
    return settings


class Leader:
    """While its block runs, a thread trains the fallback in the time spent waiting for partners."""

    def __init__(
        self,
        protection: Protection,
        settings: Settings,
        own: OwnData,
        supervision: Supervision,
    ) -> None:
        labels, aim = supervision.labels, supervision.aim
        weighted = aim.weight is not None
        classes = len(labels.classes)
        self.plan = Plan(protection, labels.task, classes, weighted, aim.holds_out, settings)
        self._own = own
        self._supervision = supervision
        self._abandoned = threading.Event()
        self._aside = ThreadPoolExecutor(1, "colonnade-fallback")

    def __enter__(self) -> Self:
        self._fallback = self._aside.submit(
            train_fallback, self.plan, self._own, self._supervision, self._stop_if_abandoned
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._abandoned.set()
        self._aside.shutdown(cancel_futures=True)

    def train(self, session: JobSession, job: TrainJob, monitor: Monitor) -> dict[str, Any]:
        """Run the job until every party has saved its part. Gives the fields of a `Training`."""
        own, supervision = self._own, self._supervision
        monitor.stage("Linking")
        joint = run_train(
            session,
            job,
            own,
            supervision,
            on_link=lambda: monitor.stage("Training", job.plan.settings.trees),
            on_round=lambda _: monitor.step(),
        )
        monitor.stage("Finishing")
        with session.network.meter.phase("finish"):
            for partner in session.partners:
                session.wait_for(partner, "saved")
            rows, labels = joint.link.rows, supervision.labels
            fallback, alone = self._fallback.result()
            share, label = len(rows) / own.table.height, own.table.find(supervision.aim.label)
            holder = HolderPart(label, labels.classes, supervision.class_values(), share, fallback)
            save_part(own.setup.part_folder, msgspec.structs.replace(joint.part, holder=holder))
            held_out = rows[supervision.everyone.held_out[rows]]
            measured = self._compare(
                held_out, joint.trained.held_out_margins, alone.held_out_margins
            )
        own_notes = [f"{own.setup.name}: {note}" for note in joint.part.joint.encoding.notes]
        return link_facts(job.parties, joint.link) | {
            "model_id": job.model_id,
            "protection": job.plan.protection.value,
            "task": job.plan.task.value,
            "classes": labels.classes,
            "trees": joint.trained.ensemble.rounds,
            "rows_trained": len(rows) - len(held_out),
            "rows_held_out": len(held_out),
            "splits": dict(zip(job.parties, map(int, joint.trained.splits_by_party), strict=True)),
            "metrics": measured,
            "notes": overlap_notes(job.parties, joint.link) + own_notes,
        }

    def _compare(
        self, rows: Integers, joint: Reals | None, alone: Reals | None
    ) -> dict[str, metrics.Metrics]:
        """`joint` scores these rows. `alone` scores every held-out row, linked or not."""
        if joint is None or alone is None or not len(rows):
            return {}
        every = self._supervision.everyone
        places = (np.cumsum(every.held_out) - 1)[rows]
        task, labels, weights = self.plan.task, every.values[rows], every.weights[rows]
        return {
            "joint": metrics.measure(task, labels, joint, weights),
            "alone": metrics.measure(task, labels, alone[places], weights),
        }

    def _stop_if_abandoned(self, _: int) -> None:
        if self._abandoned.is_set():
            raise CancelledError
