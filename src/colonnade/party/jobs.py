"""The jobs that a label holder can ask for. Every field is public: all parties see it."""

from typing import Annotated

import msgspec

from colonnade.errors import PeerError
from colonnade.models.trees.plan import Plan
from colonnade.mpc.disclosure import LINKING, Disclosure, Protection

VERSION = 1  # Raise it whenever a job's description or its protocol changes.

_OF_TRAINING = {
    Disclosure.ENOUGH_ROWS,
    Disclosure.SPLIT_OWNER,
    Disclosure.OWN_SPLIT,
    Disclosure.STOP,
    Disclosure.HISTOGRAMS,
}

ModelId = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{32}\Z")]


class _Description(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    parties: tuple[str, ...]  # The label holder first.

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class LinkJob(_Description, frozen=True, tag="link"):
    @property
    def protection(self) -> None:
        return None

    @property
    def disclosures(self) -> frozenset[Disclosure]:
        return LINKING


class TrainJob(_Description, frozen=True, tag="train"):
    model_id: ModelId
    plan: Plan

    @property
    def protection(self) -> Protection:
        return self.plan.protection

    @property
    def disclosures(self) -> frozenset[Disclosure]:
        return self.plan.protection.disclosures


class PredictJob(_Description, frozen=True, tag="predict"):
    model_id: ModelId
    protection: Protection

    @property
    def disclosures(self) -> frozenset[Disclosure]:
        return self.protection.disclosures - _OF_TRAINING


class OnlineJob(PredictJob, frozen=True, tag="online"):
    """A session that stays open, and scores a few ids at a time."""


Job = LinkJob | TrainJob | PredictJob | OnlineJob


class Proposal(msgspec.Struct, frozen=True):
    """A job as it is sent. The version can be read even when the job cannot."""

    version: int
    job: str

    @classmethod
    def of(cls, job: Job) -> "Proposal":
        return cls(VERSION, msgspec.json.encode(job).decode())

    def read(self, parties: tuple[str, ...]) -> Job:
        """The job, if it is well formed and among exactly these parties."""
        if self.version != VERSION:
            raise PeerError(
                parties[0],
                f"describes jobs in version {self.version}, and this party in version {VERSION}. "
                "Install the same release of Colonnade at both.",
            )
        try:
            job: Job = msgspec.json.decode(self.job, type=Job)
        except msgspec.DecodeError as error:
            raise PeerError(parties[0], f"proposed a job that is not valid: {error}") from None
        if job.parties != parties:
            raise PeerError(parties[0], "proposed a job among other parties than those connected.")
        return job
