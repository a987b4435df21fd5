"""The jobs that a label holder can ask for. Every field is public: all parties see it."""

import secrets
from typing import Annotated

import msgspec

from colonnade.models.plan import Plan
from colonnade.mpc.disclosure import LINKING, Disclosure, Protection

Token = Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]{32}\Z")]  # Safe as a folder's name.


def new_token() -> str:
    return secrets.token_hex(16)


class _Description(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    parties: tuple[str, ...]  # The label holder first.

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)


class LinkJob(_Description, frozen=True, tag="link"):
    link_id: Token = msgspec.field(default_factory=new_token)

    @property
    def protection(self) -> None:
        return None

    @property
    def disclosures(self) -> frozenset[Disclosure]:
        return LINKING


class TrainJob(_Description, frozen=True, tag="train"):
    model_id: Token
    plan: Plan
    run_id: Token | None = None  # Shared by all attempts that may continue each other's rounds.

    @property
    def protection(self) -> Protection:
        return self.plan.protection

    @property
    def disclosures(self) -> frozenset[Disclosure]:
        return self.plan.disclosures


class PredictJob(_Description, frozen=True, tag="predict"):
    model_id: Token
    protection: Protection

    @property
    def disclosures(self) -> frozenset[Disclosure]:
        return LINKING | (self.protection.disclosures & {Disclosure.SCORES, Disclosure.PATHS})


class OnlineJob(PredictJob, frozen=True, tag="online"):
    """A session that stays open, and scores a few ids at a time."""


Job = LinkJob | TrainJob | PredictJob | OnlineJob
