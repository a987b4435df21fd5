"""Open trees to the label holder, by every owner's consent. Partners learn nothing more.

As `model` it learns the leaves and every split, with the names, categories and special codes of the
columns that are split on.
"""

from dataclasses import dataclass

import msgspec
import numpy as np

from colonnade.arrays import Integers, Reals
from colonnade.models.opening import open_records
from colonnade.models.trees.ensemble import LEAF_SCALE, Ensemble
from colonnade.models.trees.sealed_scores import margin_width
from colonnade.mpc.disclosure import Disclosure, Protection
from colonnade.mpc.session import LABEL_HOLDER, Session
from colonnade.mpc.shared import Shared
from colonnade.tables.cells import Spelling
from colonnade.tables.encoding import Encoding
from colonnade.tables.features import Feature


class Test(msgspec.Struct, frozen=True, array_like=True):
    feature: int  # Among its owner's.
    threshold: float
    below_goes_left: bool
    blank_goes_left: bool


class Shown(msgspec.Struct, frozen=True):
    features: list[Feature]
    tests: list[Test]  # For this party's nodes, tree by tree.
    spelling: Spelling


@dataclass(frozen=True)
class OpenTrees:
    ensemble: Ensemble
    parts: dict[str, Shown]
    owners: Integers  # (trees, nodes)
    leaves: Reals


def open_trees(session: Session, encoding: Encoding, ensemble: Ensemble) -> OpenTrees | None:
    trees = ensemble.trees(len(encoding.columns), len(session.names))
    places: dict[Feature, int] = {}
    tests = []
    for column, low, high, blanks_left in trees.rules[trees.owners == session.me].tolist():
        feature, threshold, below = Feature.of(encoding.columns[column], low, high)
        tests.append(
            Test(places.setdefault(feature, len(places)), threshold, below, bool(blanks_left))
        )
    used = {each.column.name for each in places}
    parts = open_records(session, Shown(list(places), tests, encoding.spelling.of(used)))
    for party, part in enumerate(parts):
        in_range = all(0 <= test.feature < len(part.features) for test in part.tests)
        session.expect(
            in_range and len(part.tests) == (trees.owners == party).sum(), party, "splits"
        )
    leaves = trees.leaves
    if ensemble.protection is Protection.SEALED:
        width = margin_width(ensemble.margin_bound)
        shares = Shared.absent((len(trees), 1 << trees.depth), width)
        shares = Shared(leaves, session.me, width) if session.computes else shares
        opened = session.reveal(shares, to=LABEL_HOLDER, what=Disclosure.MODEL)
        leaves = np.empty(0) if opened is None else opened / 2.0**LEAF_SCALE
    if session.me != LABEL_HOLDER:
        return None
    return OpenTrees(ensemble, dict(zip(session.names, parts, strict=True)), trees.owners, leaves)
