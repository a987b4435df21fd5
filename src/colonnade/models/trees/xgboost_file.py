"""Opened trees as a model in XGBoost's JSON format, with a list of the features that it takes."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from colonnade.arrays import Reals
from colonnade.models.calibration import Calibration
from colonnade.models.plan import Plan
from colonnade.models.trees.opening import OpenTrees, Test
from colonnade.tables.cells import Spelling
from colonnade.tables.features import HUGE, Feature
from colonnade.tables.task import Task

MODEL_FILE, FEATURES_FILE = "xgboost.json", "features.json"
FEATURES_VERSION = 1
_NO_PARENT = 2**31 - 1


class Named(msgspec.Struct, frozen=True):
    name: str
    party: str
    source: str  # Its column in a pooled table: `party.column` where two parties share a name.
    feature: Feature


class Features(msgspec.Struct, frozen=True):
    format: str
    version: int
    features: list[Named]
    spellings: dict[str, Spelling]


@dataclass(frozen=True)
class XGBoostFiles:
    plan: Plan
    opened: OpenTrees

    def files(self, classes: Sequence[str], calibration: Calibration) -> dict[str, bytes]:
        named = list(self._features())
        spellings = {party: part.spelling for party, part in self.opened.parts.items()}
        features = Features("colonnade-features", FEATURES_VERSION, named, spellings)
        return {
            MODEL_FILE: msgspec.json.encode(
                self._model([each.name for each in named], calibration)
            ),
            FEATURES_FILE: msgspec.json.format(msgspec.json.encode(features)),
        }

    def _features(self) -> Iterator[Named]:
        parts = self.opened.parts
        owners = Counter(
            name.casefold()
            for part in parts.values()
            for name in {each.column.name for each in part.features}
        )
        taken: Counter[str] = Counter()
        for party, part in parts.items():
            for feature in part.features:
                column = feature.column.name
                source = column if owners[column.casefold()] == 1 else f"{party}.{column}"
                name = re.sub(
                    r"[\[\]<\x00-\x1f]", "_", source + feature.suffix
                )  # XGBoost bars these.
                taken[name] += 1
                yield Named(f"{name}#{taken[name]}".removesuffix("#1"), party, source, feature)

    def _tests(self) -> list[list[Test]]:
        """By tree and node, with features numbered across the parties."""
        parts = list(self.opened.parts.values())
        firsts = np.cumsum([0, *(len(part.features) for part in parts)]).tolist()
        own = [iter(part.tests) for part in parts]
        return [
            [
                msgspec.structs.replace(test := next(own[by]), feature=firsts[by] + test.feature)
                for by in owners
            ]
            for owners in self.opened.owners.tolist()
        ]

    def _model(self, names: list[str], calibration: Calibration) -> dict[str, Any]:
        ensemble, outputs = self.opened.ensemble, self.plan.outputs
        calibration = Calibration() if self.plan.averages else calibration
        leaves = calibration.slope * ensemble.unit * self.opened.leaves
        # The first round takes the base, so that XGBoost's `base_margin` can be the offset.
        base = calibration.apply(ensemble.offset + ensemble.unit * np.array(ensemble.base))
        leaves[:outputs] += base[:, None]
        trees = [
            _tree(number, tests, values, len(names))
            for number, (tests, values) in enumerate(zip(self._tests(), leaves, strict=True))
        ]
        objective, neutral = _objective(self.plan)
        softmax = objective["name"] == "multi:softprob"
        booster = {
            "gbtree_model_param": {"num_parallel_tree": "1", "num_trees": str(len(trees))},
            "iteration_indptr": list(range(0, len(trees) + 1, outputs)),
            "tree_info": [number % outputs for number in range(len(trees))],
            "trees": trees,
        }
        learner = {
            "attributes": {},
            "feature_names": names,
            "feature_types": ["float"] * len(names),
            "gradient_booster": {"model": booster, "name": "gbtree"},
            "learner_model_param": {
                "base_score": str(neutral),
                "boost_from_average": "0",
                "num_class": str(outputs * softmax),
                "num_feature": str(len(names)),
                "num_target": str(1 if softmax else outputs),
            },
            "objective": objective,
        }
        return {"learner": learner, "version": [2, 1, 0]}


def _objective(plan: Plan) -> tuple[dict[str, Any], float]:
    """And the base score that adds nothing."""
    plain = {"reg_loss_param": {"scale_pos_weight": "1"}}
    name, parameters, neutral = {
        Task.REGRESSION: ("reg:squarederror", plain, 0.0),
        Task.BINARY: ("binary:logistic", plain, 0.5),
        Task.MULTICLASS: (
            "multi:softprob",
            {"softmax_multiclass_param": {"num_class": str(plan.classes)}},
            0.0,
        ),
        Task.POISSON: (
            "count:poisson",
            {"poisson_regression_param": {"max_delta_step": "0.7"}},
            1.0,
        ),
        Task.GAMMA: ("reg:gamma", plain, 1.0),
        Task.TWEEDIE: (
            "reg:tweedie",
            {"tweedie_regression_param": {"tweedie_variance_power": str(plan.power)}},
            1.0,
        ),
    }[Task.REGRESSION if plan.averages else plan.task]
    return {"name": name, **parameters}, neutral


def _tree(number: int, tests: list[Test], leaves: Reals, features: int) -> dict[str, Any]:
    """A node whose leaves are all equal becomes a leaf. Children are numbered side by side."""
    nodes, rows = [(0, leaves, _NO_PARENT)], []
    for at, (place, below, parent) in enumerate(nodes):
        if np.ptp(below) == 0:
            rows.append((-1, -1, parent, 0, float(below[0]), 0, len(below)))
            continue
        test, first = tests[place], len(nodes)
        halves = [(2 * place + 1 + side, half, at) for side, half in enumerate(np.split(below, 2))]
        nodes += halves if test.below_goes_left else halves[::-1]
        threshold = min(max(test.threshold, -HUGE), HUGE)
        blanks = int(test.blank_goes_left == test.below_goes_left)
        rows.append((first, first + 1, parent, test.feature, threshold, blanks, len(below)))
    left, right, parents, indices, conditions, defaults, sizes = map(list, zip(*rows, strict=True))
    return {
        "base_weights": conditions,
        **{f"categories{part}": [] for part in ("", "_nodes", "_segments", "_sizes")},
        "default_left": defaults,
        "id": number,
        "left_children": left,
        "loss_changes": [0.0] * len(rows),
        "parents": parents,
        "right_children": right,
        "split_conditions": conditions,
        "split_indices": indices,
        "split_type": [0] * len(rows),
        "sum_hessian": list(map(float, sizes)),  # Nodes' true weights are never opened.
        "tree_param": {
            "num_deleted": "0",
            "num_feature": str(features),
            "num_nodes": str(len(rows)),
            "size_leaf_vector": "1",
        },
    }
