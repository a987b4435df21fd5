"""The level loop, which every protection shares."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from colonnade.arrays import Array, Integers
from colonnade.models.trees.candidates import RULE_FIELDS
from colonnade.models.trees.ensemble import Trees
from colonnade.mpc.shared import Shared

Sums = dict[int, Shared]  # By the party whose columns they are: (nodes, columns, bins, lanes).


@dataclass(frozen=True)
class Splits:
    """One level's splits. Nodes are numbered tree by tree; node i has children 2i and 2i + 1."""

    owners: Integers  # (nodes,)
    rules: Integers  # (nodes, RULE_FIELDS): zeros at the other parties' nodes.


class Growth(Protocol):
    """A few trees being grown together, under one protection. Every party has one."""

    def sum_left(self) -> Sums:
        """Gradients and Hessians by candidate: for the roots, and later for each left child."""

    def choose(self, sums: Sums) -> Splits:
        """The best split of each node."""

    def divide(self, splits: Splits) -> None:
        """Send each node's records to its children."""

    def leaves(self) -> Array:
        """What this party holds of the last level's values, (outputs, leaves)."""


def with_siblings(parents: Shared, left: Shared) -> Shared:
    """The next level's nodes: each left child, and then its parent less that child."""
    children = np.empty((len(left.words), 2, *left.shape[1:]), np.uint64)
    children[:, 0] = left.words
    np.subtract(parents.words, left.words, out=children[:, 1])
    return left.like(children.reshape(2 * len(children), *left.shape[1:]))


def grow(growth: Growth, trees: int, depth: int) -> Trees:
    levels, sums = [], growth.sum_left()
    for level in range(depth):
        levels.append(growth.choose(sums))
        growth.divide(levels[-1])
        if level < depth - 1:
            sums = {by: with_siblings(sums[by], left) for by, left in growth.sum_left().items()}
    owners = np.hstack([splits.owners.reshape(trees, -1) for splits in levels])
    rules = np.hstack([splits.rules.reshape(trees, -1, RULE_FIELDS) for splits in levels])
    leaves = growth.leaves()
    copies = len(leaves) // trees  # A tree with several values in a leaf is stored once for each.
    return Trees(owners.repeat(copies, axis=0), rules.repeat(copies, axis=0), leaves)
