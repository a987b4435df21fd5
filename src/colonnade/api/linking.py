"""Find the rows that every party has."""

from contextlib import ExitStack
from pathlib import Path

from colonnade.api.accounts import costs_of, link_facts, metered
from colonnade.api.arguments import Columns, Parties, Place, check_parties, files, make_setups
from colonnade.party.outputs import PAIRS_FILE, new_folder, write_private
from colonnade.party.rehearsal import rehearse
from colonnade.report.monitor import Monitor
from colonnade.report.results import Linkage


def link(
    parties: Parties,
    *,
    id: Columns = None,
    out: Place | None = None,
    overwrite: bool = False,
    timeout: float | None = None,
    monitor: Monitor | None = None,
) -> Linkage:
    """Link tables on exactly equal ids, by private set intersection.

    `parties` maps names to files or tables, the caller's first. The result's `pairs` holds each
    party's id for every common row, in the caller's order; `out` gets them as `pairs.csv`.
    """
    monitor = monitor or Monitor()
    with metered(monitor) as meter, ExitStack() as stack:
        names = check_parties(parties)
        setups = make_setups(parties, id)
        draft = None
        if out is not None:
            draft = stack.enter_context(new_folder(out, overwrite=overwrite, inputs=files(parties)))
        with meter.phase("start"):
            rehearsal = stack.enter_context(
                rehearse(setups, parties, trees=False, patience=timeout)
            )
            monitor.stage("Reading")
            # Only now, so that the partners load their libraries at the same time.
            import polars as pl

            from colonnade.party.jobs import LinkJob
            from colonnade.party.link_job import propose, run_link
            from colonnade.party.overlap import overlap_notes, require_rows
            from colonnade.party.own_data import OwnData

            own = OwnData.read(setups[0], parties[names[0]])
            network = rehearsal.connect(meter, names)
        monitor.stage("Linking")
        with network:
            found = run_link(propose(network, LinkJob(names)), own)
            require_rows(own, names, found, 1)
        with meter.phase("save"):
            sides = {names[0]: own.ids.typed[found.rows]}
            for name, done in rehearsal.results().items():
                sides[name] = pl.read_ipc(done.linked_ids or b"")
            columns = [
                cells.alias(f"{name}_{'id' if side.width == 1 else cells.name}")
                for name, side in sides.items()
                for cells in side
            ]
            pairs = pl.DataFrame(columns)[found.rows.argsort()]
            if draft is not None:
                write_private(draft / PAIRS_FILE, pairs.write_csv().encode())
            stack.close()
        return Linkage(
            pairs=pairs,
            notes=overlap_notes(names, found),
            out=None if out is None else Path(out) / PAIRS_FILE,
            costs=costs_of(meter),
            **link_facts(names, found),
        )
