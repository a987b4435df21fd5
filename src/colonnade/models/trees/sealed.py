"""Sealed boosting: margins, gradients, histograms and leaves exist only as shares.

The label holder and the first partner hold them; further partners feed in their columns. Every
party learns each split's owner, its own splits, and when training stops. The label holder also
learns the held-out records' rounded scores, once, from the finished model.
"""

from collections.abc import Iterator

import numpy as np

from colonnade.arrays import Array, Integers, Reals, Words
from colonnade.errors import InputError
from colonnade.models.objective import Known
from colonnade.models.plan import Plan
from colonnade.models.scores import open_margins
from colonnade.models.sealed_objective import GRADIENT_SCALE, SealedObjective
from colonnade.models.trees import sealed_scores
from colonnade.models.trees.bounds import leaf_bound, margin_bound, sum_ring
from colonnade.models.trees.candidates import RULE_FIELDS
from colonnade.models.trees.ensemble import LEAF_SCALE, Trees
from colonnade.models.trees.ground import Ground
from colonnade.models.trees.grower import Splits, Sums, with_siblings
from colonnade.models.trees.sealed_search import PLACE_WIDTH, best_splits
from colonnade.mpc.coins import PublicCoins
from colonnade.mpc.comparison import is_negative
from colonnade.mpc.disclosure import Disclosure
from colonnade.mpc.logarithms import divide
from colonnade.mpc.pair import Pair
from colonnade.mpc.private_product import PrivateProduct
from colonnade.mpc.products import keep, keep_rows, select
from colonnade.mpc.session import LABEL_HOLDER
from colonnade.mpc.shared import Shared, concatenate, low_bits, stack


def leaf_values(pair: Pair, sums: Shared, plan: Plan, records: int) -> Shared:
    """The Newton step for each row of sums, (leaves, 2), times the learning rate."""
    return divide(
        pair,
        sums[:, 0],
        sums[:, 1].plus(plan.settings.l2),
        least=plan.settings.l2,
        factor=-plan.settings.learning_rate,
        most=leaf_bound(plan, records),
        scale=LEAF_SCALE,
        width=sealed_scores.margin_width(margin_bound(plan, records)),
    )


class Sealed:
    def __init__(self, ground: Ground) -> None:
        self.ground, session, plan = ground, ground.session, ground.plan
        self.product = PrivateProduct(
            session, ground.candidates.matrix, ground.columns, shared_vectors=True
        )
        self.width, self.sum_bound = sum_ring(plan, ground.records)
        if self.width > self.product.width:
            raise InputError(f"{ground.records:,} linked rows are too many for sealed training.")
        bound = margin_bound(plan, ground.records)
        margins = sealed_scores.zero_margins(session, plan.outputs, ground.records, bound)
        base = None if ground.objective is None else ground.objective.base[:, None]
        self.margins = margins.plus_private(base, 0)
        self._gradients: list[Shared] = []
        self._record: tuple[Shared, Shared] | None = None  # The best loss, and rounds since.
        if session.computes:
            self._objective = SealedObjective(session.pair(), plan, ground.records)

    def _shards(self, weights: Reals | None) -> Iterator[tuple[Shared, Known | None]]:
        objective = self.ground.objective
        for records in self.ground.shards:
            known = (
                None if objective is None or weights is None else objective.known(weights, records)
            )
            yield self.margins[:, records], known

    def start_round(self) -> None:
        if self.ground.session.computes:
            objective = self.ground.objective
            shards = self._shards(None if objective is None else objective.round_weights())
            self._gradients = [
                self._objective.gradients(*shard, self.width).within(self.sum_bound)
                for shard in shards
            ]

    def plant(self, outputs: slice, sample: list[Integers], public: PublicCoins) -> "SealedGrowth":
        roots = [shard[outputs] for shard in self._gradients]
        return SealedGrowth(self, outputs.stop - outputs.start, roots, sample, public)

    def _add_leaves(self, trees: Trees, margins: Shared) -> None:
        ground = self.ground
        codes = ground.candidates.codes
        sealed_scores.add_leaves(ground.session, trees, codes, ground.settings.bins, margins)

    def add(self, growth: "SealedGrowth", outputs: slice, trees: Trees) -> None:
        self._add_leaves(trees, self.margins[outputs])

    def include(self, trees: Trees) -> None:
        self._add_leaves(trees, self.margins)

    def should_stop(self) -> bool:
        session, objective = self.ground.session, self.ground.objective
        stop = Shared.absent((1,), 1)
        if session.computes:
            pair = session.pair()
            shards = self._shards(None if objective is None else objective.holdout_weights)
            losses = concatenate([self._objective.loss(*shard) for shard in shards])
            loss = losses.within(None).reshape(1, -1).sum(axis=1).within(losses.bound)
            best, since = loss, Shared(np.zeros(1, np.uint64), pair.side, 16, 0, 0)
            if self._record is not None:
                better = is_negative(pair, loss - self._record[0])
                best = select(pair, better, loss, self._record[0])
                since = keep(pair, ~better, self._record[1].plus(1))
            self._record = best, since
            stop = ~is_negative(pair, since.plus(-self.ground.settings.early_stopping))
        return bool(session.reveal_to_all(stop, what=Disclosure.STOP)[0])

    def held_out_margins(self) -> Reals | None:
        objective = self.ground.objective
        wanted = None if objective is None else objective.held_out
        session = self.ground.session
        return open_margins(session, self.margins, masked=True, wanted=wanted)


class SealedGrowth:
    """A node is a vector over all records, zero outside it, so membership is never formed."""

    def __init__(
        self,
        method: Sealed,
        trees: int,
        roots: list[Shared],
        sample: list[Integers],
        public: PublicCoins,
    ) -> None:
        self._method, self._ground, self._session = method, method.ground, method.ground.session
        self._trees, self._sample, self._public = trees, sample, public
        self._level = 0
        self._nodes = self._left = roots  # By shard: (nodes, records, 2).
        if roots:
            words = sum(np.einsum("nrl->nl", shard.words) for shard in roots)
            self._totals = [roots[0].like(np.asarray(words))]  # By level: (nodes, 2).
            self._gains: list[Shared] = []

    def sum_left(self) -> Sums:
        method, shards = self._method, self._ground.shards
        vectors: list[Words | None] = [shard.words for shard in self._left]
        vectors = vectors or [None] * len(shards)
        groups = self._trees << max(0, self._level - 1)
        sums = method.product.times(zip(shards, vectors, strict=True), groups, 2, method.width)
        return {
            party: Shared(each.words, each.side, each.width, GRADIENT_SCALE, method.sum_bound)
            for party, each in sums.items()
        }

    def choose(self, sums: Sums) -> Splits:
        session, settings, count = self._session, self._ground.settings, self._trees << self._level
        owners = places = Shared.absent((count,), PLACE_WIDTH)
        if session.computes:
            pair = session.pair()
            sampled = concatenate([sums[by][:, self._sample[by]] for by in sums], axis=1)
            names = np.array([(by, place) for by in sums for place in self._sample[by]])
            best = best_splits(pair, sampled, self._totals[-1], names, settings, self._public)
            owners, places = best.owners, best.places
            self._totals.append(with_siblings(self._totals[-1], best.left))
            self._gains.append(best.gains)
        opened = session.reveal_to_all(owners, what=Disclosure.SPLIT_OWNER)
        peer = int(session.me == LABEL_HOLDER)
        session.expect(np.isin(opened, range(len(session.names))).all(), peer, "an owner")
        rules = np.zeros((count, RULE_FIELDS), np.int64)
        for party in np.unique(opened):
            owned = opened == party
            ours = session.reveal(places[owned], to=int(party), what=Disclosure.OWN_SPLIT)
            if ours is not None:
                columns, ways = np.divmod(ours, 2 * settings.bins)
                session.expect(np.isin(columns, self._sample[party]).all(), peer, "a split")
                rules[owned] = self._ground.candidates.rules(columns, ways)
        return Splits(opened, rules)

    def divide(self, splits: Splits) -> None:
        self._level += 1
        session, candidates = self._session, self._ground.candidates
        remaining = self._ground.settings.depth - self._level
        if not remaining:
            return  # Leaves take their sums from the winning candidates.
        holders, self._left = sealed_scores.bit_holders(splits.owners), []
        for at, records in enumerate(self._ground.shards):
            bits = sealed_scores.split_bits(
                session, splits.owners, splits.rules, candidates.codes, candidates.bins, records
            )
            if session.computes:
                parents = self._nodes[at]
                self._left.append(left := keep_rows(session.pair(), bits, holders, parents))
                if remaining > 1:
                    self._nodes[at] = with_siblings(parents, left)

    def _leaf_sums(self) -> Shared:
        """The sums that set each leaf's value. Below a useless split, they are the parent's."""
        pair, sums = self._session.pair(), self._totals[0]
        useless = is_negative(pair, concatenate(self._gains))
        for totals in self._totals[1:]:
            here, useless = useless[: sums.shape[0]], useless[sums.shape[0] :]
            inherited = stack([sums, sums], axis=1)
            sums = select(pair, here, inherited, totals.reshape(-1, 2, 2)).reshape(-1, 2)
        return sums

    def leaves(self) -> Array:
        if not self._session.computes:
            return np.empty((self._trees, 0), np.uint64)
        ground = self._ground
        values = leaf_values(self._session.pair(), self._leaf_sums(), ground.plan, ground.records)
        return low_bits(values.words, values.width).reshape(self._trees, -1)
