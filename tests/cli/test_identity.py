"""`init`, `trust`, `revoke` and `renew`, and the files that they keep."""

import json
import random
import stat
from datetime import timedelta

import pytest
from company_ca import BOTH_USES, Authority

from colonnade.errors import InputError
from colonnade.party import card as cards
from colonnade.party.home import Home
from colonnade.party.identity import load_identity, read_card


@pytest.fixture
def at(desk):
    return lambda home, *arguments: desk.command(*arguments, "--home", desk / home)


@pytest.fixture
def card(desk, at):
    """The bank's card, in a folder where telco has an identity too."""
    at("telco", "init", "telco").ok()
    at("bank", "init", "bank").ok()
    return desk / "bank" / "bank.card"


def flags(files):
    return [part for name, value in files.items() if value for part in (f"--{name}", value)]


def statuses(at):
    return [(each["name"], each["status"]) for each in at("telco", "trust", "--json").json["cards"]]


def test_two_parties_exchange_cards(desk, at, monkeypatch):
    made = at("bank", "init", "bank", "--json").ok().json
    assert made["path"] == str(desk / "bank" / "bank.card")
    assert made["seconds"].keys() == made["bytes"].keys() == made["rounds"].keys() == {"total"}
    monkeypatch.setenv("COLONNADE_HOME", str(desk / "telco"))
    assert "nobody" in desk.command("trust").ok().stdout
    desk.command("init", "telco").ok()
    assert made["fingerprint"] in desk.command("trust", made["path"]).ok().stdout
    assert desk.command("trust", made["path"], "--json").ok().json["change"] == "unchanged"
    listing = desk.command("trust").ok().stdout
    assert "You are telco" in listing
    assert made["fingerprint"] in listing


def test_only_the_card_is_readable_by_others(desk, at, card):
    (desk / "shop").mkdir(mode=0o755)
    for arguments in (["init", "shop"], ["trust", card], ["renew"], ["revoke", "bank"]):
        at("shop", *arguments).ok()
    assert stat.S_IMODE((desk / "shop").stat().st_mode) == 0o700
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in (desk / "shop").iterdir()}
    assert modes.pop("shop.card") == 0o644
    assert set(modes.values()) == {0o600}
    assert "PRIVATE" not in repr(load_identity(Home(desk / "shop")))


def test_init_keeps_an_identity_and_restores_its_card(desk, at, card):
    before = (desk / "bank" / "identity.json").read_bytes(), card.read_bytes()
    card.unlink()
    for name in ("bank", "other"):
        at("bank", "init", name).refused("already holds", "renew")
    assert ((desk / "bank" / "identity.json").read_bytes(), card.read_bytes()) == before


@pytest.mark.parametrize("name", ["../up", "a/b", "a\\b", ".", "", "nul", "two words", "x" * 41])
def test_a_name_is_never_a_path(desk, at, name):
    at("home", "init", name).refused("cannot name a party")
    at("home", "revoke", name).refused("no card")
    assert not list(desk.folder.iterdir())


def test_a_signed_card_with_a_path_for_a_name_is_refused(desk, at, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(cards, "check_name", lambda _: None)
        patch.setattr("colonnade.party.identity.check_name", lambda _: None)
        at("home", "init", "../up").ok()
    at("telco", "trust", desk / "up.card").refused("cannot name a party")


def test_mistakes_are_named(desk, at, card):
    at("nowhere", "renew").refused("colonnade init")
    at("new", "init", "shop", "--days", 0).refused("--days")
    at("bank/bank.card", "init", "shop").refused("as a home")
    at("telco", "trust", desk / "missing.card").refused("Cannot read")
    at("telco", "trust", desk / "bank").refused("Cannot read")
    at("telco", "trust", desk / "telco" / "telco.card").refused("your own")
    at("telco", "trust", "--replace").refused("Name the card")
    at("telco", "trust", card).ok()
    at("telco", "revoke", "bnak").refused("no card", "It has bank")
    at("upper", "init", "Bank").ok()
    at("telco", "trust", desk / "upper" / "Bank.card").refused("could not be told")
    assert not (desk / "nowhere").exists()


def test_a_fingerprint_is_checked_in_full(at, card):
    digits = read_card(card).fingerprint
    at("telco", "trust", card, "--fingerprint", "0" * 64).refused(digits, "not trusted")
    for short in (digits[:16], ""):
        at("telco", "trust", card, "--fingerprint", short).refused("64")
    assert not statuses(at)
    at("telco", "trust", card, "--fingerprint", bytes.fromhex(digits).hex(":").upper()).ok()


def test_only_a_renewal_replaces_a_card_unasked(desk, at, card):
    at("telco", "trust", card).ok()
    assert at("bank", "renew", "--days", 30, "--json").ok().json["changed"]
    assert at("telco", "trust", card, "--json").ok().json["change"] == "renewed"
    at("other", "init", "bank").ok()
    at("telco", "trust", desk / "other" / "bank.card").refused("not signed by", "--replace")
    at("telco", "trust", desk / "other" / "bank.card", "--replace").ok()
    assert statuses(at) == [("bank", "trusted")]


def test_a_revoked_card_does_not_come_back_by_accident(desk, at, card):
    at("telco", "trust", card).ok()
    for _ in range(2):
        at("telco", "revoke", "bank").ok()
    at("telco", "trust", card).refused("You revoked", "--reinstate")
    at("bank", "renew").ok()
    at("telco", "trust", card, "--replace").refused("You revoked")
    at("other", "init", "bank").ok()
    at("telco", "trust", desk / "other" / "bank.card").refused("--replace")
    at("telco", "trust", desk / "other" / "bank.card", "--replace").ok()
    at("telco", "trust", card, "--replace").refused("You revoked")
    assert statuses(at) == [("bank", "trusted"), ("bank", "revoked")]
    at("telco", "trust", card, "--replace", "--reinstate").ok()
    assert statuses(at) == [("bank", "trusted")]


def test_a_card_survives_e_mail(desk, card):
    text = card.read_text()
    quoted = "".join(f"> {line}\n" for line in text.splitlines())
    for content in (
        text.replace("\n", "\r\n").encode("utf-8-sig"),
        text.encode("utf-16"),
        text.replace("\n", "\N{NO-BREAK SPACE}").replace("--", "\N{EM DASH}").encode(),
        f"Chère collègue,\n\n{text}\nRegards\n{quoted}".encode("cp1252"),
    ):
        (desk / "mail").write_bytes(content)
        assert read_card(desk / "mail") == read_card(card)
    (desk / "mail").write_text(text + (desk / "telco" / "telco.card").read_text())
    with pytest.raises(InputError, match="several cards"):
        read_card(desk / "mail")


def test_damage_never_makes_another_card(card):
    whole, original, draw = card.read_bytes(), read_card(card), random.Random(0)
    refused = 0
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + draw.choice([b"", b"A", b"/"]) + whole[at + 1 :]):
            try:
                assert cards.parse_card(damaged, "card").fingerprint == original.fingerprint
            except InputError:
                refused += 1
    assert refused > 1.8 * len(whole)


@pytest.mark.parametrize("name", ["identity.json", "trusted.json"])
def test_newer_and_damaged_files_are_refused_and_left_alone(desk, at, card, name):
    at("telco", "trust", card).ok()
    path = desk / "telco" / name
    whole = path.read_text()
    for content, words in (
        (json.dumps({"format": 2, "laid out": "anew"}), "newer release"),
        (whole[:100], "damaged"),
        (whole.replace("CARD-----\\n", "CARD-----\\nAAAA"), "damaged"),
    ):
        path.write_text(content)
        at("telco", "trust", card).refused(name, words)
        at("telco", "init", "telco").refused()
        assert path.read_text() == content


def test_a_newer_card_is_refused(at, card, monkeypatch):
    monkeypatch.setattr(cards, "FORMAT", 0)
    at("telco", "trust", card).refused("newer release")


def test_an_authoritys_files_are_checked(desk, at):
    root = Authority(desk.folder)
    issuing = Authority(desk.folder, "Issuing CA", parent=root)
    good = issuing.issue("fl.shop.example", "second.example")
    for files, words in (
        (good | {"ca": None}, "--ca"),
        (good | {"ca": root.path}, "Issuing CA, whose certificate is missing"),
        (good | {"ca": Authority(desk.folder, "Issuing CA").path}, "is missing"),
        (good | {"key": issuing.issue("x.example")["key"]}, "not the key"),
        (good | {"key": good["certificate"]}, "no private key"),
        (good | {"certificate": good["key"]}, "no readable certificate"),
        (good | {"certificate": root.path}, "an authority's certificate"),
        (good | {"key": desk / "absent"}, "Cannot read"),
        (good | {"host": "third.example"}, "third.example"),
        (good | {"days": 5}, "--days"),
        (issuing.issue(), "DNS name"),
        (issuing.issue("*.shop.example"), "wildcard"),
        (issuing.issue("x.example", uses=BOTH_USES[:1]), "clientAuth"),
        (issuing.issue("x.example", lifetime=timedelta(days=-1)), "valid only"),
    ):
        at("shop", "init", "shop", *flags(files)).refused(words)
    assert "fl.shop.example" in at("shop", "init", "shop", *flags(good)).ok().stdout
    at("shop", "renew").refused("--certificate")
    at("shop", "renew", *flags(issuing.issue("x.example"))).refused("fl.shop.example")
    assert "unchanged" in at("shop", "renew", *flags(issuing.issue("fl.shop.example"))).ok().stdout


def test_moving_to_an_authority_is_a_renewal(desk, at, card):
    at("telco", "trust", card).ok()
    at("bank", "renew", *flags(Authority(desk.folder).issue("fl.bank.example"))).ok()
    pinned = at("telco", "trust", card, "--json").ok().json
    assert (pinned["change"], pinned["host"]) == ("renewed", "fl.bank.example")
