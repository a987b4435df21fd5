"""The label holder's work in training: lead the job, add the fallback, compare the two and save."""

import secrets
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
from colonnade.net.network import Network
from colonnade.party.jobs import TrainJob
from colonnade.party.link_job import propose
from colonnade.party.overlap import overlap_notes
from colonnade.party.own_data import OwnData, folder_of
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
        names: tuple[str, ...],
        protection: Protection,
        settings: Settings,
        own: OwnData,
        supervision: Supervision,
    ) -> None:
        labels, aim = supervision.labels, supervision.aim
        weighted = aim.weight is not None
        plan = Plan(protection, labels.task, len(labels.classes), weighted, aim.holds_out, settings)
        self._job = TrainJob(names, secrets.token_hex(16), plan)
        self._own = own
        self._supervision = supervision
        self._abandoned = threading.Event()
        self._aside = ThreadPoolExecutor(1, "colonnade-fallback")

    def __enter__(self) -> Self:
        plan = self._job.plan
        self._fallback = self._aside.submit(
            train_fallback, plan, self._own, self._supervision, self._stop_if_abandoned
        )
        return self

    def __exit__(self, *_: object) -> None:
        self._abandoned.set()
        self._aside.shutdown(cancel_futures=True)

    def train(self, network: Network, monitor: Monitor) -> dict[str, Any]:
        """Run the job and save this party's part. Gives the fields of a `Training`."""
        job, own, supervision = self._job, self._own, self._supervision
        monitor.stage("Linking")
        with network:
            joint = run_train(
                propose(network, job),
                job,
                own,
                supervision,
                on_link=lambda: monitor.stage("Training", job.plan.settings.trees),
                on_round=lambda _: monitor.step(),
            )
        monitor.stage("Finishing")
        with network.meter.phase("finish"):
            rows, labels = joint.link.rows, supervision.labels
            fallback, alone = self._fallback.result()
            share, label = len(rows) / own.table.height, own.table.find(supervision.aim.label)
            holder = HolderPart(label, labels.classes, supervision.class_values(), share, fallback)
            save_part(folder_of(own.setup), msgspec.structs.replace(joint.part, holder=holder))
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
        task, labels, weights = self._job.plan.task, every.values[rows], every.weights[rows]
        return {
            "joint": metrics.measure(task, labels, joint, weights),
            "alone": metrics.measure(task, labels, alone[places], weights),
        }

    def _stop_if_abandoned(self, _: int) -> None:
        if self._abandoned.is_set():
            raise CancelledError
