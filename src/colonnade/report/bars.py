"""Progress bars with the time left, for a terminal."""

from rich.console import Console
from rich.progress import (
    BarColumn,
    Progress,
    TaskID,
    TaskProgressColumn,
    TextColumn,
    TimeElapsedColumn,
    TimeRemainingColumn,
)

from colonnade.report.monitor import Monitor
from colonnade.report.results import Costs


class ProgressBars(Monitor):
    """One line on stderr for the current stage, cleared when the job ends."""

    def __init__(self) -> None:
        self._task: TaskID | None = None
        self._bars = Progress(
            TextColumn("{task.description}", markup=False),
            BarColumn(),
            TaskProgressColumn("{task.completed}/{task.total}"),
            TimeElapsedColumn(),
            TimeRemainingColumn(),
            TextColumn("{task.fields[suffix]}"),
            console=Console(stderr=True),
            transient=True,
            redirect_stdout=False,
            refresh_per_second=5,
        )

    def stage(self, name: str, steps: int | None = None) -> None:
        if self._task is not None:
            self._bars.remove_task(self._task)
        self._task = self._bars.add_task(name, total=steps, suffix="left" if steps else "")
        self._bars.start()

    def step(self) -> None:
        if self._task is not None:
            self._bars.advance(self._task)

    def spent(self, costs: Costs) -> None:
        self._bars.stop()
