import numpy as np
import polars as pl
import pytest
from parties import run_networks

from colonnade.linking import cuckoo, intersection
from colonnade.linking.digests import Digests


def intersect(ours, theirs):
    """Which of `ours` were found, and every message that the asker saw."""
    seen = []

    def play(network):
        keys = pl.Series(theirs if network.me else ours, dtype=pl.Int64).cast(pl.String)
        digests = Digests.of(keys, b"salt", cuckoo.table_size(len(ours)))
        if network.me:
            return intersection.answer(network.channel(0), len(ours), digests)
        network.observe(lambda _way, _peer, step, array: seen.append((step, array.copy())))
        return intersection.ask([network.channel(1)], [len(theirs)], digests)[0]

    return run_networks(play)[0], seen


@pytest.mark.parametrize(("asked", "answered"), [(900, 900), (1, 3000), (3000, 1)])
def test_many_batches_give_the_plain_answer(monkeypatch, asked, answered):
    monkeypatch.setattr(intersection, "_BATCH", 200)
    monkeypatch.setattr(intersection, "_WINDOW", 2)
    rng = np.random.default_rng(0)
    ours, theirs = (rng.permutation(3000)[:count] for count in (asked, answered))
    found, _ = intersect(ours, theirs)
    np.testing.assert_array_equal(found, np.isin(ours, theirs))


def test_message_sizes_do_not_depend_on_the_overlap():
    def shapes(theirs):
        return [(step, array.shape) for step, array in intersect(range(300), theirs)[1]]

    assert shapes(range(200)) == shapes(range(1000, 1200))


def test_the_order_of_the_tags_hides_the_answerers_rows(monkeypatch):
    hits, find = [], intersection.Lookup.find

    def record(lookup, tags):
        positions = find(lookup, tags)
        hits.extend(np.flatnonzero(positions != intersection.ABSENT))
        return positions

    monkeypatch.setattr(intersection.Lookup, "find", record)
    intersect(range(1000), range(2000))  # The common ids are the answerer's first half.
    assert len(hits) == 1000
    assert 0.4 < np.mean(np.array(hits) < 1000) < 0.6  # Nine deviations.


def test_tags_grow_with_the_number_of_comparisons():
    widths = [intersection.tag_bytes(n, n) for n in (1, 10**6, 10**7, 10**8)]
    assert widths == [10, 10, 11, 12]
