"""What a partner refuses. The caller exits 2, and is told which rule to ask about."""

import shutil
import time
from datetime import UTC, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from served.world import BOTH, TABLES, At, ask, until

from colonnade.api import identity, offers, serving
from colonnade.mpc.disclosure import Protection
from colonnade.net import gate
from colonnade.net.channel import Channel
from colonnade.net.faults import PolicyError
from colonnade.party import terms
from colonnade.party.agreement import Request
from colonnade.party.jobs import PredictJob


def refused(ran, rule, party="telco"):
    ran.refused(f"{party} refused the job", "Ask its operator")
    assert (ran.json["party"], ran.json["cause"], ran.json["rule"]) == (party, "policy", rule)


def test_an_unknown_or_revoked_certificate(world):
    world.telco.serve()
    impostor = world.found("bank", TABLES["bank"], "impostor")
    impostor.trust(world.telco)
    unknown = world.command("link", "--json", "--home", impostor.home)
    identity.revoke("bank", home=world.telco.home)
    for ran in (unknown, world.command("link", "--json")):
        ran.refused("colonnade trust")
        assert ran.json["cause"] == "certificate"
    assert not world.telco.entries()


def test_a_certificate_that_expires_while_the_server_runs(world, monkeypatch):
    class Later(datetime):
        @classmethod
        def now(cls, zone=None):
            return datetime.now(UTC) + timedelta(days=731)

    world.telco.serve()
    monkeypatch.setattr(gate, "datetime", Later)
    ran = world.command("link", "--json")
    ran.refused("does not trust your certificate")
    assert ran.json["cause"] == "certificate"


def test_a_table_that_is_not_offered_looks_like_one_that_does_not_exist(world):
    world.telco.offer(to="shop", table="private")
    world.telco.serve()
    names = ["private", "absent", "../table.csv", "%2E%2E%2Fhome%2Fidentity.json", "customers%00"]
    errors = set()
    for name in names:
        ran = world.command("link", "--json", parties=world.parties(telco=world.telco.source(name)))
        refused(ran, "table")
        errors.add(ran.stderr)
    assert len(errors) == 1
    assert world.telco.outcomes() == [("refused", "table")] * len(names)
    assert {entry.subject.table for entry in world.telco.entries()} == {None}


@pytest.mark.parametrize(
    ("grant", "options", "rule"),
    [
        ({}, ["--protection", "labels-only"], "protections"),
        ({"jobs": ["link", "predict"]}, [], "jobs"),
        ({"disclosures": ["sizes", "id-format", "link"]}, [], "disclosures"),
        ({"columns": "calls"}, ["--exclude", "telco=calls"], "columns"),
    ],
)
def test_a_job_beyond_the_grant_moves_no_data(world, grant, options, rule):
    world.telco.offer(**grant)
    world.telco.serve()
    ran = world.command("train", "--json", *options)
    refused(ran, rule)
    assert ran.json["bytes"]["total"] < 2000
    assert world.telco.outcomes() == [("refused", rule)]
    assert (world.telco.submitted(), world.telco.held(), world.run.exists()) == (0, [], False)


def test_an_offer_holds_through_its_last_day(world, monkeypatch):
    last = terms.today() + timedelta(days=3)
    world.telco.offer(expires=last)
    world.telco.serve()
    monkeypatch.setattr(terms, "today", lambda: last)
    world.command("link").ok()
    monkeypatch.setattr(terms, "today", lambda: last + timedelta(days=1))
    refused(world.command("link", "--json"), "expires")


def test_a_model_serves_only_the_caller_that_trained_it_until_it_is_deleted(world):
    world.telco.offer(to="shop")
    world.telco.serve()
    model_id = world.train().model_id
    job = PredictJob(("shop", "telco"), model_id, Protection.SEALED)
    with pytest.raises(PolicyError, match="holds no part of this model for you"):
        ask(world.shop.dial(world.telco), Request(job, "customers"))
    world.command("predict").ok()
    serving.delete_models(model_id[:8], home=world.telco.home)
    refused(world.command("predict", "--json"), "model")


def test_a_further_partner_names_the_pair_that_it_trusts(world):
    world.telco.serve()
    world.shop.serve()
    swapped = world.parties(shop=world.shop.source(), telco=world.telco.source())
    refused(world.command("train", "--json", parties=swapped), "computing_partners")
    identity.revoke("telco", home=world.shop.home)
    refused(world.command("train", "--json", parties=world.three()), "trust", "shop")
    identity.revoke("shop", home=world.telco.home)
    identity.trust(world.telco.card, reinstate=True, home=world.shop.home)
    refused(world.command("train", "--json", parties=world.three()), "trust")
    assert world.telco.submitted() == world.shop.submitted() == 0


def test_a_file_cannot_pose_as_a_party_that_the_partner_knows(world):
    world.telco.serve()
    parties = world.parties(telco=world.telco.source(), shop=world.shop.file)
    refused(world.command("train", "--json", parties=parties), "trust")
    assert world.telco.submitted() == 0


def weighted(world, weights):
    TABLES["bank"].with_columns(w=pl.Series(weights, dtype=pl.Float64)).write_csv(world.bank.file)
    return ["--weight", "w", "--holdout", 0, "--json"]


@pytest.mark.parametrize("light", [0, 1e-12, 1e-4, 1e-3])
def test_light_rows_do_not_make_a_few_people_look_like_many(world, light):
    world.telco.serve()
    options = weighted(world, np.where(np.arange(2000) < 30, 1, light))
    refused(world.command("train", *options), "min_rows")
    assert world.telco.outcomes() == [("refused", "min_rows")]
    assert not world.telco.held()


def test_weights_that_balance_a_rare_class_count_every_row(world):
    world.telco.serve()
    world.command("train", *weighted(world, np.where(np.arange(2000) < 30, 66, 1))).ok()
    options = weighted(world, np.where(np.arange(2000) < 3, 700, 1))  # Three are half of it.
    refused(world.command("train", *options), "min_rows")


@pytest.mark.parametrize("protection", BOTH)
def test_min_rows_counts_exactly_the_rows_outside_the_holdout(world, protection):
    world.telco.offer(protections=BOTH, min_rows=0)
    world.telco.serve()
    options = ["--holdout", 0.6, "--protection", protection, "--json"]
    trained = world.command("train", *options).ok().json["rows_trained"]
    world.telco.offer(min_rows=trained)
    world.command("train", *options).ok()
    world.telco.offer(min_rows=trained + 1)
    refused(ran := world.command("train", *options), "min_rows")
    assert f"needs {trained + 1} linked rows" in ran.stderr


@pytest.mark.parametrize("least", [1500, 5000], ids=["on shares", "in the clear"])
@pytest.mark.parametrize("strict", ["telco", "shop"])
def test_the_stricter_partner_is_named_however_slow_the_caller(world, least, strict, monkeypatch):
    getattr(world, strict).offer(min_rows=least)
    world.telco.serve()
    world.shop.serve()
    send = Channel._send

    def linger(channel, kind, label, payload):
        """Give a partner that would hang up at once the time to do so."""
        send(channel, kind, label, payload)
        if channel.peer == "telco" and label.startswith((b"ready", b"reveal:enough")):
            time.sleep(0.15)

    monkeypatch.setattr(Channel, "_send", linger)
    refused(world.command("train", "--json", parties=world.three()), "min_rows", strict)
    assert getattr(world, strict).outcomes() == [("refused", "min_rows")]


@pytest.mark.parametrize(
    ("rule", "limit", "verb"),
    [
        ("ids_in_all", 5999, "link"),
        ("ids_per_day", 5999, "link"),
        ("scores_per_id", 1, "predict"),
        ("trainings_per_id", 2, "train"),
    ],
)
def test_a_quota_outlives_a_restart(world, rule, limit, verb, monkeypatch):
    world.telco.offer(**{rule: limit})
    with world.telco.serve():
        world.command("train").ok()
        world.command(verb).ok()
        world.telco.outcomes()
    world.telco.serve()
    refused(ran := world.command(verb, "--json"), rule)
    assert f"{limit:,}" in ran.stderr
    assert world.telco.outcomes()[-1] == ("refused", rule)
    tomorrow = terms.today() + timedelta(days=1)
    monkeypatch.setattr(terms, "today", lambda: tomorrow)
    assert world.command(verb).status == (2 if rule == "ids_in_all" else 0)


def test_ids_that_match_nobody_count_too(world):
    world.telco.serve()
    strangers = TABLES["bank"].with_columns(pl.col("id") + "x")
    strangers.write_csv(world.bank.file)
    world.command("link").refused("no id is common")
    assert world.telco.submitted() == 2000


@pytest.mark.parametrize("rule", ["table", "revoked", "columns", "protections"])
def test_a_narrower_policy_stops_a_running_job(world, rule):
    home = world.telco.home
    change = {
        "table": lambda: offers.withdraw("customers", party="bank", home=home),
        "revoked": lambda: identity.revoke("bank", home=home),
        "columns": lambda: world.telco.offer(columns="tariff"),
        "protections": lambda: world.telco.offer(protections="labels-only"),
    }[rule]
    world.telco.serve()
    with pytest.raises(PolicyError) as caught:
        world.train(trees=5000, monitor=At({1: change}))
    assert (caught.value.rule, caught.value.exit_status) == (rule, 2)
    assert world.telco.outcomes() == [("refused", rule)]
    assert not world.telco.held("model")


def test_a_damaged_policy_refuses_new_jobs_and_tells_only_its_operator(world, events):
    world.telco.serve()
    policy = world.telco.home / "policy.toml"
    shutil.copy(policy, kept := world.folder / "kept")
    policy.write_text(policy.read_text() + "\nsecret_mistake = [")
    ran = world.command("link")
    ran.refused("telco stopped because its input or policy")
    assert "policy.toml" not in ran.stderr
    assert "policy.toml" in until(lambda: events.named("ended"))[0]["error"]
    shutil.copy(kept, policy)
    world.command("link").ok()
