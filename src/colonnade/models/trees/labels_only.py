"""Boosting under `labels-only`: the label holder keeps gradients in the clear and picks the splits.

It learns each node's sums for every candidate of each partner, in an order that the partner draws
afresh for the node, and each record's path. From those it can estimate the partners' columns.
A partner learns each split's owner and its own splits: no gradient, and no node's records.
"""

import math
from collections.abc import Iterator

import numpy as np

from colonnade.arrays import Array, Integers, Octets, Reals, Words
from colonnade.intrinsics import add_two
from colonnade.kernels import kernel
from colonnade.models.trees import paths
from colonnade.models.trees.bounds import leaf_bound
from colonnade.models.trees.candidates import RULE_FIELDS, both_directions, goes_left
from colonnade.models.trees.ensemble import Trees
from colonnade.models.trees.ground import Ground
from colonnade.models.trees.grower import Splits, Sums
from colonnade.mpc.coins import PublicCoins
from colonnade.mpc.disclosure import Disclosure
from colonnade.mpc.oblivious import padded_length, shuffle
from colonnade.mpc.private_product import PrivateProduct
from colonnade.mpc.session import LABEL_HOLDER, Private
from colonnade.mpc.shared import Shared, to_signed, to_words

_LEAST_GAIN = 1e-6


@kernel("(u1[:, ::1], i8[::1], u8[:, ::1], u8[:, :, :, ::1])")
def _sum_left_by_bin(codes: Octets, nodes: Integers, gradients: Words, out: Words) -> None:
    """Sum the records of even nodes into (columns, nodes / 2, bins, 2)."""
    members, starts = np.empty(len(nodes), np.int64), np.empty(len(nodes), np.int64)
    count = 0
    for i in range(len(nodes)):
        members[count], starts[count] = i, (nodes[i] >> 1) * out.shape[2]
        count += 1 - (nodes[i] & 1)
    for column in range(len(codes)):
        slots, sums = codes[column], out[column]
        for at in range(count):
            add_two(sums, 2 * (starts[at] + slots[members[at]]), gradients, 2 * members[at])


@kernel("(i8[::1], u8[:, ::1], u8[:, :, ::1])")
def _spread_left(nodes: Integers, gradients: Words, out: Words) -> None:
    for i in range(len(nodes)):
        if nodes[i] & 1 == 0:
            out[nodes[i] >> 1, i, 0], out[nodes[i] >> 1, i, 1] = gradients[i, 0], gradients[i, 1]


@kernel("(i8[:, :, ::1], i8[:, ::1], u8[:, ::1], b1, f8, f8, f8, f8[::1], i8[::1])")
def _best_ways(
    left: Integers,
    totals: Integers,
    lots: Words,
    shuffled: bool,
    unit: float,
    l2: float,
    least: float,
    gains: Reals,
    ways: Integers,
) -> None:
    """Record the ways that beat `gains`.

    Lots rank the invalid ways, below all valid ones, to give a stand-in. They also settle ties in a
    shuffled list, where taking the first would tell the owner that none before it was equal.
    """
    for node in range(len(left)):
        g, h = totals[node, 0] * unit, totals[node, 1] * unit
        for way in range(left.shape[1]):
            g_left, h_left = left[node, way, 0] * unit, left[node, way, 1] * unit
            if h_left >= least and h - h_left >= least:
                gain = g_left**2 / (h_left + l2) + (g - g_left) ** 2 / (h - h_left + l2)
                gain -= g**2 / (h + l2)
            else:
                gain = (-1e100 if 0 < h_left < h else -1e200) * (1.0 + lots[node, way])
            tied = shuffled and gain == gains[node] and ways[node] >= 0
            if gain > gains[node] or (tied and lots[node, way] > lots[node, ways[node]]):
                gains[node], ways[node] = gain, way


class LabelsOnly:
    def __init__(self, ground: Ground) -> None:
        self.ground = ground
        self.product = PrivateProduct(
            ground.session, ground.candidates.matrix, ground.columns, shared_vectors=False
        )
        self.width = min(self.product.width, 40 if ground.records < 1 << 20 else 48)
        base = np.zeros(ground.plan.outputs) if ground.objective is None else ground.objective.base
        self.margins = np.repeat(base[:, None], ground.records, axis=1)
        self._gradients: Reals | None = None
        self._losses: list[float] = []

    def start_round(self) -> None:
        if self.ground.objective is not None:
            self._gradients = self.ground.objective.gradients(self.margins)

    def plant(self, outputs: slice, sample: list[Integers], public: PublicCoins) -> "OpenGrowth":
        gradients = None if self._gradients is None else self._gradients[outputs]
        return OpenGrowth(self, outputs, sample, gradients)

    def add(self, growth: "OpenGrowth", outputs: slice, trees: Trees) -> None:
        if growth.nodes is not None:
            self.margins[outputs] += np.take_along_axis(trees.leaves, growth.nodes, axis=1)

    def include(self, trees: Trees) -> None:
        ground, codes = self.ground, self.ground.candidates.codes
        paths.add_leaves(ground.session, trees, codes, ground.settings.bins, self.margins)

    def should_stop(self) -> bool:
        stop = None
        if self.ground.objective is not None:
            self._losses.append(self.ground.objective.holdout_loss(self.margins))
            since_best = len(self._losses) - 1 - np.argmin(self._losses)
            stop = np.array([since_best >= self.ground.settings.early_stopping])
        verdict = Private(LABEL_HOLDER, stop, np.bool_, (1,))
        return bool(self.ground.session.reveal_to_all(verdict, what=Disclosure.STOP)[0])

    def held_out_margins(self) -> Reals | None:
        objective = self.ground.objective
        return None if objective is None else self.margins[:, objective.held_out]


class OpenGrowth:
    def __init__(
        self, method: LabelsOnly, outputs: slice, sample: list[Integers], gradients: Reals | None
    ) -> None:
        self._method, self._ground, self._sample = method, method.ground, sample
        self._session = method.ground.session
        self._trees, self._left_width = outputs.stop - outputs.start, 1
        self._level = 0
        self.nodes: Integers | None = None  # The label holder's: where each record stands.
        if gradients is not None:
            # A power of two keeps whole Hessians exact, and no sum can leave the ring.
            largest = max(abs(gradients[..., 0]).sum(), gradients[..., 1].sum(), 1e-30)
            scale = method.width - 2 - math.ceil(math.log2(largest))
            self._unit, self._gradients = 2.0**-scale, to_words(gradients, scale)
            self._totals = np.einsum("trl->tl", self._gradients).view(np.int64)
            self._valued = self._totals  # The sums that set each node's value.
            self._growing = np.ones(self._trees, np.bool_)
            self.nodes = np.zeros(gradients.shape[:2], np.int64)

    def _left_vectors(self) -> Iterator[tuple[slice, Words | None]]:
        for records in self._ground.shards:
            vectors, size = None, records.stop - records.start
            if self.nodes is not None:
                vectors = np.zeros((self._trees, self._left_width, size, 2), np.uint64)
                for tree, out in enumerate(vectors):
                    _spread_left(self.nodes[tree, records], self._gradients[tree, records], out)
                vectors = vectors.reshape(-1, size, 2)
            yield records, vectors

    def sum_left(self) -> Sums:
        method, matrix = self._method, self._ground.candidates.matrix
        groups, sums = self._trees * self._left_width, {}
        if method.product.holders:
            sums = method.product.times(self._left_vectors(), groups, 2, method.width)
        if self.nodes is not None and len(matrix.codes):
            shape = (self._trees, len(matrix.codes), self._left_width, matrix.bins, 2)
            by_bin = np.zeros(shape, np.uint64)
            for tree, out in enumerate(by_bin):
                _sum_left_by_bin(matrix.codes, self.nodes[tree], self._gradients[tree], out)
            own = matrix.over_ranges(by_bin.swapaxes(1, 2).reshape(groups, -1, matrix.bins, 2))
            sums[LABEL_HOLDER] = Shared(own, 0, method.width)
        return sums

    def _open(self, party: int, sums: Sums) -> tuple[Integers | None, Integers | None]:
        """A party's left sides, for the label holder, and their shuffled order, for that party."""
        nodes, width = self._trees << self._level, self._method.width
        length = len(self._sample[party]) * 2 * self._ground.settings.bins
        shuffled, order = Shared.absent((nodes, padded_length(length), 2), width), None
        if party in sums:
            ways = both_directions(sums[party][:, self._sample[party]]).reshape(nodes, length, 2)
            if party == LABEL_HOLDER:
                return to_signed(ways.words, width), None
            shuffled, order = shuffle(self._session.pair(party), ways)
        elif party == LABEL_HOLDER:
            return None, None
        what = Disclosure.HISTOGRAMS
        return self._session.reveal(shuffled, to=LABEL_HOLDER, what=what, partner=party), order

    def choose(self, sums: Sums) -> Splits:
        session, settings, count = self._session, self._ground.settings, self._trees << self._level
        gains, owners = np.full(count, -np.inf), np.zeros(count, np.int64)
        ways, left, order = np.full(count, -1), np.zeros((count, 2), np.int64), None
        for party in (party for party, columns in enumerate(self._sample) if len(columns)):
            opened, shuffled = self._open(party, sums)
            order = order if shuffled is None else shuffled
            if opened is not None:
                found, limits = np.full(count, -1), (settings.l2, settings.min_leaf_weight)
                lots = session.secrets.words(*opened.shape[:2])
                _best_ways(opened, self._totals, lots, party > 0, self._unit, *limits, gains, found)
                won = np.flatnonzero(found >= 0)
                owners[won], ways[won], left[won] = party, found[won], opened[won, found[won]]
        if self.nodes is not None:
            self._totals = np.stack([left, self._totals - left], axis=1).reshape(-1, 2)
            # A useless split is still made, so that no partner can tell, but it changes no value.
            self._growing = np.repeat(self._growing & (gains > _LEAST_GAIN), 2)
            inherited = np.repeat(self._valued, 2, axis=0)
            self._valued = np.where(self._growing[:, None], self._totals, inherited)
        known = Private(LABEL_HOLDER, None if self.nodes is None else owners, np.int64, (count,))
        owners = session.reveal_to_all(known, what=Disclosure.SPLIT_OWNER)
        session.expect(np.isin(owners, range(len(session.names))).all(), LABEL_HOLDER, "an owner")
        return Splits(owners, self._own_rules(owners, ways, order))

    def _own_rules(self, owners: Integers, ways: Integers, order: Integers | None) -> Integers:
        session, each = self._session, 2 * self._ground.settings.bins
        nodes, sample = np.flatnonzero(ways >= 0), self._sample[session.me]
        nodes = nodes[owners[nodes] == LABEL_HOLDER]
        chosen = ways[nodes]
        for partner in session.partners:
            if len(owned := np.flatnonzero(owners == partner)):
                places = None if self.nodes is None else ways[owned]
                value = Private(LABEL_HOLDER, places, np.int64, owned.shape)
                opened = session.reveal(value, to=partner, what=Disclosure.OWN_SPLIT)
                if opened is not None:
                    session.expect(order is not None, LABEL_HOLDER, "a split")
                    assert order is not None
                    nodes, chosen = owned, order[owned, opened % order.shape[1]]
                    chosen %= each * len(sample)  # A stand-in may fall on the shuffle's padding.
        rules = np.zeros((len(owners), RULE_FIELDS), np.int64)
        rules[nodes] = self._ground.candidates.rules(sample[chosen // each], chosen % each)
        return rules

    def divide(self, splits: Splits) -> None:
        candidates, width = self._ground.candidates, 1 << self._level
        owners, rules = (
            splits.owners.reshape(-1, width),
            splits.rules.reshape(-1, width, RULE_FIELDS),
        )
        for records in self._ground.shards:
            nodes = None if self.nodes is None else np.ascontiguousarray(self.nodes[:, records])
            own_left = goes_left(candidates.codes, candidates.bins, rules, records)
            paths.descend(self._session, owners, own_left, nodes)
            if self.nodes is not None and nodes is not None:
                self.nodes[:, records] = nodes
        self._level, self._left_width = self._level + 1, width

    def leaves(self) -> Array:
        if self.nodes is None:
            return np.empty((self._trees, 0))
        settings, (g, h) = self._ground.settings, self._valued.T * self._unit
        cap = leaf_bound(self._ground.plan, self._ground.records)
        values = (-settings.learning_rate * g / (h + settings.l2)).clip(-cap, cap)
        return np.reshape(values, (self._trees, -1))
