"""What one party brings to a training run, and the public layout that all parties derive alike."""

from functools import cached_property

import numpy as np

from colonnade.arrays import Integers, Octets, spans
from colonnade.errors import InputError
from colonnade.models.objective import Objective
from colonnade.models.plan import Plan, Targets
from colonnade.models.sizes import reveal_widths
from colonnade.models.trees.bounds import margin_bound
from colonnade.models.trees.candidates import Candidates
from colonnade.mpc.coins import PublicCoins
from colonnade.mpc.private_product import DEGREE
from colonnade.mpc.session import Session
from colonnade.tables.encoding import Encoding

MAX_COLUMNS = 20_000
_SHARD_RECORDS = 1 << 17
_CELLS = 1 << 23  # Of nodes times records, or times candidates, in trees that grow together.


class Ground:
    """All parties learn each other's number of columns here, and nothing else."""

    def __init__(
        self,
        session: Session,
        plan: Plan,
        encoding: Encoding,
        codes: Octets,
        targets: Targets | None,
    ) -> None:
        self.session, self.plan, self.settings = session, plan, plan.settings
        self.records = int(codes.shape[1])
        if len(codes) > MAX_COLUMNS:
            name = session.names[session.me]
            raise InputError(f"{name} has {len(codes):,} columns. The limit is {MAX_COLUMNS:,}.")
        self.objective = (
            Objective(plan, targets, margin_bound(plan, self.records)) if targets else None
        )
        self.columns = reveal_widths(session, len(codes), MAX_COLUMNS)
        # Samples name columns by place, so the places must tell the others nothing.
        hidden = self.settings.column_sample < 1 and session.me in session.partners
        order = session.secrets.permutation(len(codes)) if hidden else np.arange(len(codes))
        self.candidates = Candidates(codes, encoding, order, blind=bool(self.settings.epsilon))
        if plan.outputs > 1 and self.candidates.constrained:
            raise InputError("A monotone column needs a model with one output.")
        # One tree averages all classes, with a lane of sums for each. Boosting grows one for each.
        self.trees = 1 if plan.averages else plan.outputs
        self.lanes = plan.outputs // self.trees + 1

    @cached_property
    def shards(self) -> list[slice]:
        """Row-wise steps take one of these at a time, which bounds their working memory."""
        vectors = max(4, self.plan.outputs, self.lanes << self.settings.depth >> 5)
        return spans(self.records, max(1, 4 * _SHARD_RECORDS // vectors // DEGREE) * DEGREE)

    @cached_property
    def batches(self) -> list[slice]:
        """Those of a round's trees that grow together."""
        width = max(self.records, 8 * self.settings.bins * sum(self.columns), 1 << 14)
        return spans(self.trees, max(1, (_CELLS // width) >> (self.settings.depth - 1)))

    def sample_columns(self, public: PublicCoins) -> list[Integers]:
        """Each party's columns for one round, by place."""
        total = sum(self.columns)
        count = min(total, max(1, round(self.settings.column_sample * total)))
        chosen = np.zeros(total, bool)
        chosen[public.permutation(total)[:count]] = True
        return [np.flatnonzero(part) for part in np.split(chosen, np.cumsum(self.columns)[:-1])]
