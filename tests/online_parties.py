"""Online sessions between in-process parties, whose tables and accounts a test can change."""

import threading
from contextlib import contextmanager
from functools import cache

import numpy as np
import polars as pl
from boosted import job
from parties import NAMES

from colonnade.models.fitted import Fitted
from colonnade.net.memory import connect_in_process
from colonnade.party.account import Account
from colonnade.party.agreement import Go, JobSession
from colonnade.party.feed import Feed
from colonnade.party.jobs import OnlineJob
from colonnade.party.online_job import Asker, answer_online
from colonnade.party.own_data import OwnData
from colonnade.party.setup import Setup
from colonnade.party.store import Part
from colonnade.tables.task import Task

ROWS = 240


def keys(rows):
    return pl.Series([f"{row:04d}" for row in rows], dtype=pl.String)


@cache
def trained(protection, parties, task):
    """Each party's columns and part, the label holder's codes, and what `predict` gives."""
    columns = np.random.default_rng(0).normal(size=(parties, ROWS, 2))
    signal = columns.sum(axis=(0, 2))
    labels = {Task.BINARY: signal > 0, Task.MULTICLASS: np.digitize(signal, [-1, 1])}
    work = job(protection, columns, labels.get(task, signal), task, trees=3, depth=3, bins=8)
    results, margins = work.run()
    parts = [
        Part("0" * 32, name, NAMES[:parties], ("id",), work.plan, Fitted(encoding, each.model))
        for name, encoding, each in zip(NAMES, work.encodings, results, strict=False)
    ]
    return columns, parts, work.codes[0], margins


class Recorder(Account):
    def __init__(self):
        self.counts, self.scored, self.spent = [], [], set()
        self.before_answering = lambda: None

    def submitted(self, count):
        self.before_answering()
        self.counts.append(count)

    def scoring_each(self, keys, times=1):
        self.scored += keys.to_list()
        return ~keys.is_in(list(self.spent)).to_numpy()


class Partner:
    def __init__(self, part, columns):
        self.part, self.columns = part, columns
        self.account, self.folder, self.failure = Recorder(), None, None
        self.stopping = threading.Event()
        self.hold(range(ROWS))

    def hold(self, rows, sign=1):
        rows = np.random.default_rng(1).permutation(rows)
        x0, x1 = sign * self.columns[rows % ROWS].T
        frame = pl.DataFrame({"id": keys(rows), "x0": x0, "x1": x1})
        self.own = OwnData.read(Setup(self.part.party, id_columns=("id",)), frame)

    def current(self):
        return self.own

    def answer(self, session):
        feed = Feed(lambda: self.current(), self.account, self.folder, self.stopping)
        try:
            with session.network:
                answer_online(session, self.part, feed)
        except Exception as error:
            self.failure = error


class World:
    def __init__(self, protection="sealed", parties=2, task=Task.BINARY):
        columns, parts, self.codes, self.margins = trained(protection, parties, task)
        self.part = parts[0]
        self.partners = list(map(Partner, parts[1:], columns[1:]))

    @contextmanager
    def connect(self):
        part = self.part
        online = OnlineJob(part.parties, part.model_id, part.plan.protection)
        accounts = [Account(), *(partner.account for partner in self.partners)]
        ours, *theirs = (
            JobSession(network, online, Go(), account)
            for network, account in zip(connect_in_process(part.parties), accounts, strict=True)
        )
        threads = [
            threading.Thread(target=partner.answer, args=(session,), daemon=True)
            for partner, session in zip(self.partners, theirs, strict=True)
        ]
        for thread in threads:
            thread.start()
        try:
            with ours.network:
                yield ours
        finally:
            for thread in threads:
                thread.join(30)

    @contextmanager
    def asking(self):
        with self.connect() as self.session:
            asker = Asker(self.session, self.part)
            while asker.unprepared:
                asker.beat()
            yield asker
            asker.end()

    def request(self, rows):
        return keys(rows), self.codes[:, np.array(rows) % ROWS]
