import numpy as np
import polars as pl
import pytest
from sessions import run_sessions

from colonnade.errors import DisclosureError, InputError, PeerError
from colonnade.linking import exact
from colonnade.linking.exact import link_exact
from colonnade.mpc.disclosure import LINKING


def text(ids):
    return pl.Series([str(each) for each in ids], dtype=pl.String)


def link(*tables, permitted=LINKING):
    def play(session):
        return link_exact(session, tables[session.me])

    return run_sessions(play, len(tables), permitted)


def assert_matches_a_join(*tables):
    links = link(*tables)
    sets = [set(table) for table in tables]
    linked = [table.gather(each.rows).to_list() for table, each in zip(tables, links, strict=True)]
    assert sorted(linked[0]) == sorted(set.intersection(*sets))
    assert links[0].overlaps == {i: len(sets[0] & sets[i]) for i in range(1, len(sets))}
    for ids, each in zip(linked, links, strict=True):
        assert ids == linked[0]
        assert each.rows.dtype == np.int64
        assert each.sizes == tuple(map(len, tables))
    assert not any(each.overlaps or each.hints for each in links[1:])


@pytest.mark.parametrize(
    "sizes",
    [(1, 1), (1, 2000), (2000, 1), (0, 9), (9, 0), (1500, 1200), (900, 1500, 1100), (1800,) * 8],
    ids=str,
)
def test_matches_a_plain_join(sizes):
    rng = np.random.default_rng(0)
    pool = max(sizes) if 1 in sizes else 2000
    assert_matches_a_join(*(text(rng.permutation(pool)[:size]) for size in sizes))


def test_tables_larger_than_a_batch():
    assert_matches_a_join(text(range(160_000)), text(range(200_000, 130_000, -1)))


def test_partners_that_each_overlap_may_have_nothing_in_common():
    assert_matches_a_join(text(range(100)), text(range(50)), text(range(50, 100)))


def test_ids_are_compared_as_exact_text_of_any_length():
    long = "x" * 10_000
    both = ["", "\0", "a", "007", "é", "客户-1", "🙂", long]
    ours = ["a\0", "7", "ab", "c", "Straße", long + "1", *both]
    theirs = [*both, "\0\0", "A", "a ", "07", "bc", "e\u0301", "Strasse", long + "2"]
    assert_matches_a_join(text(ours), pl.concat([text(theirs[:5]), text(theirs[5:])]))


def test_the_order_is_fresh_and_is_neither_partys():
    keys = text(range(2000))
    first, second = (link(keys, keys)[0].rows for _ in range(2))
    for other in (second, np.arange(2000)):
        assert abs(np.corrcoef(first, other)[0, 1]) < 0.15  # Six deviations.


def test_the_label_holder_gets_a_hint_for_each_partner():
    hints = link(text(["007", "012"]), text([7, 12]), text(["007", "099"]))[0].hints
    assert "leading zeros" in hints[1]
    assert hints[2] is None


@pytest.mark.parametrize("keys", [pl.Series([1, 2]), pl.Series(["1", None]), text([1, 2, 1])])
def test_unusable_keys_are_refused(keys):
    with pytest.raises(InputError, match="telco"):
        link(text([1]), keys)


def test_a_table_over_the_limit_is_refused_by_its_owner(monkeypatch):
    monkeypatch.setattr(exact, "MAX_ROWS", 2)
    with pytest.raises(InputError, match="bank has 3 rows"):
        link(text([1, 2, 3]), text([1]))


@pytest.mark.parametrize("size", [-1, exact.MAX_ROWS + 1])
def test_an_impossible_announced_size_is_refused(monkeypatch, size):
    reveal = exact._reveal_sizes

    def misreport(session, own_size, admit):
        return reveal(session, size if session.me else own_size, admit)

    monkeypatch.setattr(exact, "_reveal_sizes", misreport)
    with pytest.raises(PeerError, match="telco announced"):
        link(text([1]), text([1]))


def test_a_false_match_stops_the_job(monkeypatch):
    ask = exact.intersection.ask
    monkeypatch.setattr(exact.intersection, "ask", lambda *given: [~has for has in ask(*given)])
    with pytest.raises(PeerError, match="does not have"):
        link(text([1, 2]), text([2, 3]))


@pytest.mark.parametrize("withheld", sorted(LINKING))
def test_each_disclosure_needs_permission(withheld):
    with pytest.raises(DisclosureError, match=withheld.value):
        link(text([1]), text([1]), permitted=LINKING - {withheld})
