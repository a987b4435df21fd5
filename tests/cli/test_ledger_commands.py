import csv
import shutil
from datetime import date

import pytest
from policies import PREDICT, grant

from colonnade.net.refusals import Rule
from colonnade.party.home import Home
from colonnade.party.identity import card_path, create_identity, load_identity
from colonnade.party.ledger import Ledger


def charge(home, caller, table, count):
    with (
        Ledger(home, load_identity(home)) as ledger,
        ledger.job(PREDICT, caller=caller, table=table, grant=grant()) as account,
    ):
        account.submitted(count)


@pytest.fixture
def home(desk, monkeypatch):
    me = create_identity(home := Home(desk / "telco"), "telco")
    monkeypatch.setenv("COLONNADE_HOME", str(home.folder))
    jobs = [("bank", "customers", 1000), ("shop", "007", 5), ("bank", "customers", 200)]
    for day, job in enumerate(jobs, 1):
        monkeypatch.setattr("colonnade.party.terms.today", lambda day=day: date(2030, 1, day))
        charge(home, *job)
    with Ledger(home, me) as ledger:
        ledger.refused("shop", "=cmd()", None, Rule.TABLE)
    return home


def test_usage_is_listed_for_a_period(desk, home):
    assert "1,200" in desk.command("ledger").ok().stdout
    usage = desk.command("ledger", "--since", "2030-01-02", "--until", "2030-01-02", "--json")
    assert [(row["caller"], row["ids_submitted"]) for row in usage.json["usage"]] == [("shop", 5)]
    desk.command("ledger", "--since", "May").refused("takes a date")
    desk.command("ledger", "--home", desk / "typo", "verify").refused("no identity")


def test_the_csv_sums_to_the_usage_and_keeps_names_as_text(desk, home):
    with (
        Ledger(home, load_identity(home)) as ledger,
        ledger.job(PREDICT, caller="bank", table="mar-24", grant=grant()) as account,
    ):
        account.submitted(30)
        desk.command("ledger", "export", "--out", desk / "jobs.csv").ok()
    rows = list(csv.DictReader((desk / "jobs.csv").read_text("utf-8-sig").splitlines()))
    assert [row["outcome"] for row in rows] == ["done", "done", "done", "refused", "running"]
    assert [row["table"] for row in rows] == ["customers", "'007", "customers", "", "'mar-24"]
    assert sum(int(row["ids_submitted"]) for row in rows) == 1235
    desk.command("ledger", "export", "--out", desk / "jobs.csv").refused("--overwrite")
    desk.command("ledger", "export", "--out", home.ledger, "--overwrite").refused(".csv")
    desk.command("ledger", "export", "--out", desk / "x.csv", "--caller", "bnak").refused("bank")


@pytest.mark.parametrize(("only", "count"), [([], 7), (["--caller", "bank"], 4)])
def test_a_partner_verifies_an_export_against_the_card(desk, home, only, count):
    desk.command("ledger", "export", "--out", out := desk / "ledger.jsonl", *only).ok()
    lines = out.read_text().splitlines()
    assert ("shop" in out.read_text()) == (not only)

    def verify(lines, card=None):
        out.write_text("\r\n".join(lines), "utf-8-sig")
        card = card or card_path(home, "telco")
        return desk.command("ledger", "verify", out, "--card", card, "--home", desk / "x", "--json")

    assert verify(lines).ok().json["entries"] == count
    for at in range(len(lines)):
        verify(lines[:at] + lines[at + 1 :]).refused("does not verify")
        verify(lines[:at]).refused("cut short")
    verify([lines[1], lines[0], *lines[2:]]).refused("removed or moved")
    verify([line.replace(":1000", ":10") for line in lines]).refused("line 2 was changed")
    verify([*lines, lines[0]]).refused("after the seal")
    verify(["entry,started"]).refused("line 1 is not an entry")
    create_identity(other := Home(desk / "impostor"), "telco")
    verify(lines, card_path(other, "telco")).refused("not signed with")


def test_only_an_earlier_head_shows_a_rollback(desk, home):
    shutil.copy(home.ledger, desk / "backup")
    charge(home, "bank", "customers", 1)
    head = desk.command("ledger", "verify", "--json").ok().json["head"]
    charge(home, "bank", "customers", 1)
    desk.command("ledger", "verify", "--head", head).ok()
    shutil.copy(desk / "backup", home.ledger)
    assert "put back to an earlier state" in desk.command("ledger", "verify").ok().stdout
    desk.command("ledger", "verify", "--head", head).refused("cut or rewritten")
