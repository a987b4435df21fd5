"""The hooks through which a caller follows a running job."""

from colonnade.report.results import Costs


class Monitor:
    """Does nothing. Override the events that you care about."""

    def stage(self, name: str, steps: int | None = None) -> None:
        """A stage begins. `steps` is its length, where that is known."""

    def step(self) -> None:
        """One step of the current stage has ended."""

    def spent(self, costs: Costs) -> None:
        """The job has ended, well or badly."""
