import threading
import time
from contextlib import closing

import numpy as np
import polars as pl
import pytest
from online_parties import World

from colonnade.api import online_session
from colonnade.api.online_rows import Rows
from colonnade.api.online_session import Batcher, Fallback
from colonnade.net.faults import Cause, FaultError, PolicyError
from colonnade.net.refusals import Rule
from colonnade.tables.ids import Ids


def eventually(holds):
    for _ in range(3000):
        if holds():
            return
        time.sleep(0.01)
    pytest.fail("It never happened.")


def started(world, deadline=600, connect=None):
    batcher = Batcher(
        connect or world.connect,
        world.part,
        deadline,
        lambda _, scored: pl.DataFrame(scored.margins),
    )
    batcher.start()
    return closing(batcher)


def rows_of(world, rows):
    keys, codes = world.request(rows)
    return Rows(Ids(keys, keys.to_frame()), [codes], np.zeros(len(rows)))


def stall(partner):
    """Hold the partner in its next request, until the second event is set."""
    arrived, released = threading.Event(), threading.Event()
    partner.account.before_answering = lambda: arrived.set() or released.wait(60)
    return arrived, released


def raising(error):
    def hook():
        raise error

    return hook


def test_waiting_requests_share_rounds_and_get_their_own_rows():
    world = World()
    arrived, released = stall(world.partners[0])
    requests = [[0], [1, 2], [3], [4] * 997, [5]]
    with started(world) as batcher:
        results = [batcher.submit(rows_of(world, requests[0]))]
        arrived.wait(60)
        results += [batcher.submit(rows_of(world, rows)) for rows in requests[1:]]
        released.set()
    for rows, result in zip(requests, results, strict=True):
        assert np.array_equal(result.result(0).to_numpy(), world.margins[rows])
    assert world.partners[0].account.counts == [1, 1000, 1]
    assert world.partners[0].failure is None


def test_requests_do_not_pile_up_behind_a_stalled_partner():
    world = World()
    arrived, released = stall(world.partners[0])
    with started(world, deadline=1) as batcher:
        while not arrived.wait(0.05):
            batcher.submit(rows_of(world, [0]))
        queued = batcher.submit(rows_of(world, [1]))
        eventually(lambda: batcher.outage)
        assert batcher.submit(rows_of(world, [2])).result(0).reason is Fallback.LATE
        released.set()
        assert queued.result(60).reason is Fallback.LATE
        eventually(lambda: not batcher.outage)
    assert set(world.partners[0].account.scored) == {"0000"}


@pytest.mark.parametrize(
    ("error", "reason", "words"),
    [
        (OSError("private"), Fallback.UNAVAILABLE, "telco stopped with an error of its own"),
        (PolicyError("telco", Rule.IDS_PER_DAY, 9), Fallback.REFUSED, "9 ids a day"),
    ],
)
def test_a_failed_session_is_reported_and_opened_again(error, reason, words):
    world = World()
    with started(world) as batcher:
        world.partners[0].account.before_answering = raising(error)
        outage = batcher.submit(rows_of(world, [1])).result(60)
        assert outage.reason is reason
        assert words in outage.detail
        world.partners[0].account.before_answering = lambda: None
        eventually(lambda: not batcher.outage)
        scored = batcher.submit(rows_of(world, [1])).result(60)
    assert np.array_equal(scored.to_numpy(), world.margins[[1]])


def test_a_partner_that_is_down_at_the_start_is_awaited_but_a_refusal_is_raised():
    world, down = World(), raising(FaultError("telco", Cause.UNREACHABLE))
    dial = [down]
    with started(world, connect=lambda: dial[0]()) as batcher:
        assert batcher.submit(rows_of(world, [1])).result(0).reason is Fallback.UNAVAILABLE
        dial[0] = world.connect
        eventually(lambda: not batcher.outage)
    with pytest.raises(PolicyError):
        started(world, connect=raising(PolicyError("telco", Rule.JOBS)))


def test_a_stopping_partner_is_left_in_good_order():
    world = World()
    with started(world) as batcher:
        world.partners[0].stopping.set()
        eventually(lambda: batcher.outage)
        assert batcher.outage.reason is Fallback.UNAVAILABLE
    assert world.partners[0].failure is None


def test_closing_breaks_off_a_stalled_round(monkeypatch):
    monkeypatch.setattr(online_session, "_PARTING_SECONDS", 0.1)
    world = World()
    arrived, released = stall(world.partners[0])
    with started(world) as batcher:
        result = batcher.submit(rows_of(world, [1]))
        arrived.wait(60)
    assert result.result(30).reason is Fallback.UNAVAILABLE
    released.set()
