"""Jobs and grants for tests of the policy and the ledger."""

import msgspec

from colonnade.models.plan import Plan, Settings
from colonnade.mpc.disclosure import Protection
from colonnade.party.grant import Grant
from colonnade.party.jobs import PredictJob, TrainJob
from colonnade.tables.task import Task

PAIR = ("bank", "telco")
MODEL = "ab" * 16
PREDICT = PredictJob(PAIR, MODEL, Protection.SEALED)


def training(parties=PAIR, protection=Protection.SEALED, **settings):
    plan = Plan(protection, Task.BINARY, 2, False, True, Settings(**settings))
    return TrainJob(parties, MODEL, plan)


def grant(**limits):
    return msgspec.structs.replace(Grant.plain(), **limits)
