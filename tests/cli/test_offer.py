import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date

import pytest
from policies import grant

from colonnade.api.offers import offer as offer_table
from colonnade.mpc.disclosure import Disclosure, Protection
from colonnade.party.home import Home
from colonnade.party.identity import create_identity
from colonnade.party.policy import load_policy


@pytest.fixture
def home(desk, telco, monkeypatch):
    create_identity(home := Home(desk / "home"), "telco")
    monkeypatch.setenv("COLONNADE_HOME", str(home.folder))
    monkeypatch.chdir(desk.folder)
    telco.write_csv("telco.csv")
    return home


@pytest.fixture
def offer(desk, home):
    return lambda *more, table="customers=telco.csv", to="bank": desk.command(
        "offer", table, "--to", to, *more
    )


def granted(home, party="bank"):
    return load_policy(home).grants["customers"][party]


def test_a_plain_offer(desk, offer, home, telco):
    ran = offer("--id", "id", "--json").ok()
    assert (ran.json["rows"], ran.json["columns"]) == (telco.height, ["calls", "tariff"])
    assert {"seconds", "bytes", "rounds"} <= set(ran.json)
    assert "no valid card for bank" in ran.stderr
    assert granted(home) == grant()
    assert set(granted(home).disclosures) == Protection.SEALED.disclosures
    assert load_policy(home).tables["customers"].source == desk / "telco.csv"
    assert home.policy.stat().st_mode & 0o077 == 0
    assert desk.command("offers", "--json").ok().json["tables"]["customers"] == {
        "bank": ran.json["grant"]
    }


def test_a_dry_run_prints_the_sheet_and_writes_nothing(offer, home):
    before = sorted(home.folder.iterdir())
    text = " ".join(offer("--dry-run", "--computing-partners", "shop").ok().stdout.split())
    assert "whether that person is a customer of telco" in text
    assert "bank and shop hold the two shares" in text
    assert sorted(home.folder.iterdir()) == before


def test_repeating_an_offer_keeps_its_limits_and_tells_of_changes(offer, home):
    offer(
        *("--columns", "CALLS", "--jobs", "train,predict", "--expires", "2999-01-31"),
        *("--min-rows", 5000, "--ids-in-all", 7, "--ids-per-day", 6, "--scores-per-id", 0),
        *("--trainings-per-id", "unlimited", "--computing-partners", "shop", "--special", "-999"),
    ).ok()
    assert granted(home) == grant(
        columns=("calls",),
        jobs=("train", "predict"),
        expires=date(2999, 1, 31),
        min_rows=5000,
        ids_in_all=7,
        ids_per_day=6,
        scores_per_id=0,
        trainings_per_id=None,
        computing_partners=("shop",),
    )
    text = home.policy.read_text()
    assert "Changed" not in offer().ok().stdout
    assert home.policy.read_text() == text

    ran = offer("--all-columns", "--expires", "never", "--ids-in-all", "unlimited").ok()
    assert "Changed ids_in_all: 7 to unlimited." in ran.stdout
    now = granted(home)
    assert (now.columns, now.expires, now.ids_in_all, now.ids_per_day) == (None, None, None, 6)


def test_a_struck_disclosure_stays_out_when_protections_change(offer, home):
    kept = Protection.SEALED.disclosures - {Disclosure.STOP}
    assert "need stop will be refused" in offer("--disclosures", ",".join(kept)).ok().stderr
    offer("--protections", "sealed,labels-only").ok()
    assert set(granted(home).disclosures) == kept | {Disclosure.HISTOGRAMS, Disclosure.PATHS}
    offer("--protections", "sealed").ok()
    assert set(granted(home).disclosures) == kept


def test_a_shared_table_changes_only_on_request_and_exclusions_only_grow(offer, home, telco):
    telco.with_columns(sex=1, age=2).write_csv("wider.csv")
    offer("--exclude", "tariff").ok()
    offer(table="customers", to="shop").ok()
    offer(table="customers=wider.csv").refused("`file`", "shop", "--overwrite")
    ran = offer("--overwrite", "--exclude", "sex", "--json", table="customers=wider.csv").ok()
    assert ran.json["columns"] == ["calls", "age"]


def test_the_operators_comments_stay_with_their_sections(desk, offer, home):
    offer().ok()
    offer(table="other=telco.csv").ok()
    text = home.policy.read_text().replace("[tables.other]", "# Ask legal first.\n[tables.other]")
    home.policy.write_text(text := text.replace("= 10000000", "= 10000000  # Clause 4.", 1))
    offer("--min-rows", 9, to="shop").ok()
    offer("--ids-per-day", 5).ok()
    assert "# Ask legal first.\n[tables.other]" in home.policy.read_text()
    desk.command("withdraw", "customers", "--from", "shop").ok()
    assert home.policy.read_text() == text.replace("10000000  # Clause", "5  # Clause")


def test_a_policy_with_inline_tables_is_edited_rightly_or_not_at_all(desk, offer, home):
    limits = '{ jobs = ["link"], protections = [], disclosures = [] }'
    table = '[tables.customers]\nfile = "../telco.csv"\nid = ["id"]\n'
    home.policy.write_text(f"version = 1\n{table}grants = {{ bank = {limits} }}\n")
    offer("--ids-per-day", 3, table="customers").ok()
    assert (granted(home).jobs, granted(home).ids_per_day) == (("link",), 3)
    text = home.policy.read_text()
    offer(table="customers", to="shop").refused("Edit it by hand")
    assert home.policy.read_text() == text
    desk.command("withdraw", "--from", "bank").ok()
    assert load_policy(home).grants == {"customers": {}}


def test_withdrawing(desk, offer, home):
    for table in ("a", "Zürich"):
        for party in ("bank", "shop"):
            offer(table=f"{table}=telco.csv", to=party).ok()
    desk.command("withdraw").refused("Name a table")
    desk.command("withdraw", "c").refused("no table 'c'")
    desk.command("withdraw", "a", "--from", "bnak").refused("holds no grant")
    assert len(desk.command("withdraw", "--from", "bank", "--json").ok().json["withdrawn"]) == 2
    desk.command("withdraw", "a").ok()
    assert load_policy(home).grants == {"Zürich": {"shop": grant()}}


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["../x=telco.csv"], "cannot name a table"),
        (["telco.csv"], "cannot name a table"),
        (["customers"], "Give its source"),
        (["c=missing.csv"], "no such file"),
        (["c=~no-such-user/telco.csv"], "unknown user"),
        (["c=telco.csv", "--id", "key"], "no column 'key'"),
        (["c=telco.csv", "--id", "tariff"], "duplicate"),
        (["c=telco.csv", "--columns", "cals"], "Did you mean 'calls'"),
        (["c=telco.csv", "--exclude", "tarif"], "Did you mean 'tariff'"),
        (["c=telco.csv", "--exclude", "calls,tariff"], "no column is on offer"),
        (["c=telco.csv", "--protections", "seald"], "Did you mean `sealed`"),
        (["c=telco.csv", "--expires", "31/12/2999"], "must be a date"),
        (["c=telco.csv", "--expires", "2020-01-01"], "in the past"),
        (["c=telco.csv", "--ids-per-day", "-1"], "whole number"),
        (["c=telco.csv", "--min-rows", 10**30], "whole number"),
        (["c=telco.csv", "--query", "select 1"], "is for a database"),
        (["c=telco.csv", "--computing-partners", "a/b"], "cannot name a party"),
        (["c=telco.csv", "--to", "shop"], "one party"),
        (["c=telco.csv", "--home", "nowhere"], "no identity"),
        (["c=t\udcffelco.csv"], "UTF-8"),
        (["c=postgresql://me:hunter2@127.0.0.1/x", "--query", "select 1"], "--password-env"),
        (["c=postgresql://127.0.0.1/x?password=hunter2", "--query", "q"], "--password-env"),
        (["c=postgresql://127.0.0.1/x", "--query", "q", "--password-env", "hunter2"], "capitals"),
        (["postgresql://me:hunter2@127.0.0.1/x"], "NAME=SOURCE"),
    ],
)
def test_a_mistake_writes_nothing(offer, home, arguments, words):
    ran = offer(*arguments[1:], table=arguments[0])
    ran.refused(words)
    assert "hunter2" not in ran.stderr
    assert not home.policy.exists()


@pytest.mark.parametrize("party", ["../bank", "*", "Telco"])
def test_an_offer_is_to_one_other_named_party(offer, party):
    assert offer(to=party).status == 2


def test_offers_made_at_once_are_all_kept(home):
    parties = {f"party{number}" for number in range(6)}
    with ThreadPoolExecutor(6) as pool:
        list(pool.map(lambda party: offer_table("customers", "telco.csv", to=party), parties))
    assert set(load_policy(home).grants["customers"]) == parties


def test_help_loads_nothing_heavy():
    code = (
        "import sys; from colonnade.cli import run\n"
        "for verb in ('offer', 'withdraw', 'ledger'): assert run([verb, '--help']) == 0\n"
        "print({'numpy', 'polars', 'tomlkit', 'sqlalchemy', 'cryptography'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).endswith("set()\n")
