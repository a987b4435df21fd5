"""Find the rows that every party has."""

from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

from colonnade.api.accounts import costs_of, link_facts, metered
from colonnade.api.arguments import Columns, Parties, Place, check_parties, files, make_setups
from colonnade.api.partners import gather
from colonnade.party.outputs import LINKED_FILE, PAIRS_FILE, new_folder, write_private
from colonnade.report.monitor import Monitor
from colonnade.report.results import Linkage

if TYPE_CHECKING:
    from colonnade.linking.exact import Link


def link(
    parties: Parties,
    *,
    id: Columns = None,
    out: Place | None = None,
    overwrite: bool = False,
    home: Place | None = None,
    timeout: float | None = None,
    monitor: Monitor | None = None,
) -> Linkage:
    """Link tables on exactly equal ids, by private set intersection.

    `parties` maps names to files or tables, the caller's first. The result's `pairs` holds each
    party's id for every common row, in the caller's order; `out` gets them as `pairs.csv`.

    A served partner keeps its own side at home. Each side then numbers the rows alike, in a column
    `pair`, and `out` gets `linked.csv`.
    """
    monitor = monitor or Monitor()
    with metered(monitor) as meter, ExitStack() as stack:
        names = check_parties(parties)
        setups = make_setups(parties, id)
        draft = None
        if out is not None:
            draft = stack.enter_context(new_folder(out, overwrite=overwrite, inputs=files(parties)))
        with meter.phase("start"):
            partners = stack.enter_context(
                gather(parties, setups, home=home, trees=False, patience=timeout, monitor=monitor)
            )
            monitor.stage("Reading")
            # Only now, so that the partners load their libraries at the same time.
            import polars as pl

            from colonnade.party.jobs import LinkJob
            from colonnade.party.link_job import run_link
            from colonnade.party.overlap import overlap_notes, require_rows
            from colonnade.party.own_data import OwnData

            own = OwnData.read(setups[0], parties[names[0]])
        job = LinkJob(names)

        def attempt() -> "Link":
            monitor.stage("Linking")
            with partners.session(job, meter) as session:
                found = run_link(session, own)
                require_rows(own, names, found, 1)
                return found

        found = partners.persist(attempt)
        file = LINKED_FILE if partners.served else PAIRS_FILE
        with meter.phase("save"):
            sides = {names[0]: own.ids.typed[found.rows]}
            for name, done in partners.results().items():
                sides[name] = pl.read_ipc(done.linked_ids or b"")
            columns = [
                cells.alias(f"{name}_{'id' if side.width == 1 else cells.name}")
                for name, side in sides.items()
                for cells in side
            ]
            pairs = pl.DataFrame(columns)
            pairs = (pairs.with_row_index("pair", 1) if partners.served else pairs)[
                found.rows.argsort()
            ]
            if draft is not None:
                write_private(draft / file, pairs.write_csv().encode())
            stack.close()
        return Linkage(
            pairs=pairs,
            link_id=job.link_id,
            notes=overlap_notes(names, found),
            out=None if out is None else Path(out) / file,
            costs=costs_of(meter),
            **link_facts(names, found),
        )
