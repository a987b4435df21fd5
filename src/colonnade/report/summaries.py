"""Results in words and as JSON. Plain text throughout, so users' names are never read as markup."""

from dataclasses import asdict, fields
from typing import Any

from colonnade.report.results import Costs, Linkage, Prediction, Result, Training

_METRIC_NAMES = {"gini": "Gini", "accuracy": "accuracy", "log_loss": "log loss"}


def as_json(result: Result) -> dict[str, Any]:
    """Every figure of a result, without its rows."""
    skipped = {"costs", "out", "pairs", "scores"}
    facts = {f.name: getattr(result, f.name) for f in fields(result) if f.name not in skipped}
    return facts | {"out": result.out and str(result.out)} | asdict(result.costs)


def describe_linkage(result: Linkage) -> str:
    if "pair" not in result.pairs.columns:
        return _lines(_linked(result), _ending(result, "the pairs"))
    kept = f"Each served partner keeps its own side, as the link {result.link_id}."
    return _lines(_linked(result), kept, _ending(result, "your side"))


def describe_prediction(result: Prediction) -> str:
    caller, size = next(iter(result.rows.items()))
    alone = size - result.rows_linked
    scored = f"Scored {size:,} rows: {result.rows_linked:,} with the joint model"
    if alone:
        scored += f", and {alone:,} that a partner lacks from {caller}'s columns alone"
    return _lines(f"{scored}.", _ending(result, "the scores"))


def describe_training(result: Training) -> str:
    task = result.task
    if len(result.classes) == 2:
        task += f", positive class {result.classes[1]!r}"
    elif result.classes:
        task += f", {len(result.classes)} classes"
    splits = ", ".join(f"{party} {count:,}" for party, count in result.splits.items())
    return _lines(
        _linked(result),
        f"Trained {result.trees:,} rounds of trees on {result.rows_trained:,} rows "
        f"({task}; protection {result.protection}).",
        f"Splits by party: {splits}.",
        *(["", *_comparison(result), ""] if result.metrics else []),
        _ending(result, "the model"),
    )


def _comparison(result: Training) -> list[str]:
    rows = [
        [f"{result.rows_held_out:,} held-out rows", "joint", f"{next(iter(result.rows))} alone"]
    ]
    for key, joint in result.metrics["joint"].items():
        alone = result.metrics["alone"][key]
        rows.append([_METRIC_NAMES.get(key, key.upper()), _figure(joint), _figure(alone)])
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [f"  {a:<{widths[0]}}   {b:>{widths[1]}}   {c:>{widths[2]}}" for a, b, c in rows]


def _figure(value: float | None) -> str:
    if value is None:
        return "n/a"
    if value and not 0.001 <= abs(value) < 1e12:
        return f"{value:.3e}"
    return f"{value:,.4f}" if abs(value) < 1000 else f"{value:,.1f}"


def _linked(result: Result) -> str:
    (caller, size), *partners = result.rows.items()
    others = ", ".join(f"{party} has {count:,}" for party, count in partners)
    share = result.rows_linked / size
    return f"Linked {result.rows_linked:,} of {caller}'s {size:,} rows ({share:.1%}); {others}."


def _ending(result: Result, what: str) -> str:
    wrote = f"Wrote {what} to {result.out}. " if result.out else ""
    return wrote + _spent(result.costs)


def _spent(costs: Costs) -> str:
    return (
        f"Took {costs.seconds['total']:.1f} s, {costs.bytes['total'] / 1e6:,.1f} MB "
        f"and {costs.rounds['total']:,} round trips."
    )


def _lines(*lines: str) -> str:
    return "\n".join(lines)
