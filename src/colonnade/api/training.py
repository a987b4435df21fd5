"""Train a joint model."""

from contextlib import ExitStack
from pathlib import Path
from typing import TypedDict, Unpack

from colonnade.api.accounts import costs_of, metered
from colonnade.api.arguments import (
    Codes,
    Columns,
    Parties,
    Place,
    check_parties,
    files,
    make_setups,
    require_found,
)
from colonnade.errors import InputError
from colonnade.mpc.disclosure import Protection
from colonnade.party.outputs import new_folder
from colonnade.party.rehearsal import rehearse
from colonnade.report.monitor import Monitor
from colonnade.report.results import Training


class Boosting(TypedDict, total=False):
    trees: int
    depth: int
    bins: int
    learning_rate: float
    l2: float
    min_leaf_weight: float
    row_sample: float
    column_sample: float
    early_stopping: int


def train(
    parties: Parties,
    label: str,
    *,
    out: Place,
    id: Columns = None,
    protection: str = "sealed",
    model: str = "boost",
    task: str | None = None,
    positive: object = None,
    holdout: float | None = None,
    holdout_after: tuple[str, object] | None = None,
    group: str | None = None,
    weight: str | None = None,
    exclude: Columns = None,
    categorical: Columns = None,
    special: Codes = None,
    seed: int = 0,
    overwrite: bool = False,
    timeout: float | None = None,
    monitor: Monitor | None = None,
    **settings: Unpack[Boosting],
) -> Training:
    """Train on the rows that every party has, and write each party's part to `out/<party>/`.

    `parties` maps names to files or tables. The first is the caller's own, and holds `label`. The
    other arguments are the options of `colonnade train`. The result compares the joint model with
    the caller's alone, on the same held-out rows.
    """
    monitor = monitor or Monitor()
    with metered(monitor) as meter, ExitStack() as stack:
        names, chosen = check_parties(parties), _choose_protection(protection)
        if model != "boost":
            raise InputError(f"The model must be boost, not {model!r}.")
        draft = stack.enter_context(new_folder(out, overwrite=overwrite, inputs=files(parties)))
        setups = make_setups(
            parties, id, model=draft, exclude=exclude, categorical=categorical, special=special
        )
        with meter.phase("start"):
            rehearsal = stack.enter_context(rehearse(setups, parties, trees=True, patience=timeout))
            monitor.stage("Reading")
            # Only now, so that the partners load their libraries at the same time.
            from colonnade.api.leading import Leader, read_settings
            from colonnade.party.own_data import OwnData
            from colonnade.party.supervision import Aim, Supervision

            after = holdout_after and (holdout_after[0], str(holdout_after[1]))
            aim = Aim(
                label=label,
                task=task,
                positive=None if positive is None else str(positive),
                weight=weight,
                group=group,
                holdout=holdout,
                holdout_after=after,
                seed=seed,
            )
            boosting = read_settings(settings, aim)
            own = OwnData.read(setups[0], parties[names[0]])
            leader = Leader(names, chosen, boosting, own, Supervision.read(own.table, aim))
            stack.enter_context(leader)
            require_found(setups, {*own.found, *rehearsal.wait_until_ready()})
            network = rehearsal.connect(meter, names)
        facts = leader.train(network, monitor)
        for name, done in rehearsal.results().items():
            facts["notes"] += [f"{name}: {note}" for note in done.notes]
        stack.close()
        return Training(out=Path(out), costs=costs_of(meter), **facts)


def _choose_protection(chosen: str) -> Protection:
    if chosen not in list(Protection):
        raise InputError(f"The protection must be {' or '.join(Protection)}, not {chosen!r}.")
    return Protection(chosen)
