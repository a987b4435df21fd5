"""Who can reach whom, over real TLS, as cards are trusted, revoked and renewed."""

import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pytest
from company_ca import Authority
from cryptography.hazmat.primitives.asymmetric import ec, rsa

from colonnade.api import identity as api
from colonnade.errors import InputError
from colonnade.net import relay
from colonnade.net.authorities import read_issued
from colonnade.net.dial import ConnectError, dial
from colonnade.net.listen import Listener
from colonnade.party import trust as trust_module
from colonnade.party.home import Home
from colonnade.party.identity import create_identity, load_identity, renew_identity, verify
from colonnade.party.trust import Trust


class Party:
    def __init__(self, folder, name, files=None, **options):
        self.home = Home(folder)
        self.me = create_identity(self.home, name, issued=files and issued(files), **options)
        self.trust = Trust(self.home)

    def trusts(self, other, **flags):
        """Through a store of its own, as a command in another process would."""
        return Trust(self.home).add(load_identity(other.home).card, **flags)

    def listen(self, handler=None):
        return self.trust.listen(self.me, "127.0.0.1:0", handler or say_name)

    def dial(self, listener):
        return self.trust.dial(self.me, "telco", address(listener))

    def seen_as(self, listener):
        channel = self.dial(listener)
        name = channel.receive("name", np.uint8, (4,)).tobytes().decode()
        channel.close()
        return name


def issued(files):
    return read_issued(files["certificate"], files["key"], files["ca"])


def say_name(channel, caller):
    channel.send("name", np.frombuffer(caller.encode(), np.uint8))


def address(listener):
    return f"127.0.0.1:{listener.port}"


def introduce(one, other):
    one.trusts(other)
    other.trusts(one)


def assert_refused(words, attempt, *arguments):
    with pytest.raises(ConnectError, match=words) as caught:
        attempt(*arguments)
    assert caught.value.reason == "certificate"


@pytest.fixture
def party(tmp_path_factory):
    return lambda *arguments, **options: Party(
        tmp_path_factory.mktemp("home"), *arguments, **options
    )


@pytest.fixture
def bank(party):
    return party("bank")


@pytest.fixture
def telco(party):
    return party("telco")


def test_a_running_listener_follows_trust_and_revocation(bank, telco):
    bank.trusts(telco)
    with telco.listen() as listener:
        assert_refused("does not trust", bank.dial, listener)
        telco.trusts(bank)
        assert bank.seen_as(listener) == "bank"
        Trust(telco.home).revoke("bank")
        assert_refused("does not trust", bank.dial, listener)
        assert telco.trusts(bank, reinstate=True) == "reinstated"
        assert bank.seen_as(listener) == "bank"


def test_a_caller_dials_only_those_it_trusts(bank, telco):
    telco.trusts(bank)
    with telco.listen() as listener:
        with pytest.raises(InputError, match=r"no card for 'telco'.*colonnade trust"):
            bank.dial(listener)
        bank.trusts(telco)
        assert bank.seen_as(listener) == "bank"
        Trust(bank.home).revoke("telco")
        with pytest.raises(InputError, match="revoked"):
            bank.dial(listener)


def test_a_session_learns_of_a_revocation_without_parsing(party, bank, telco, monkeypatch):
    introduce(bank, telco)
    channels = []

    def keep(channel, caller):
        channels.append(channel)
        say_name(channel, caller)

    with telco.listen(keep) as listener:
        session = bank.dial(listener)
        session.receive("name", np.uint8, (4,))
        telco.trusts(party("shop"))
        assert listener.still_trusted(channels[0])
        with monkeypatch.context() as patch:
            patch.delattr(trust_module, "parse_card")
            assert listener.still_trusted(channels[0])
        Trust(telco.home).revoke("bank")
        assert not listener.still_trusted(channels[0])
        session.close()


def test_a_card_that_expires_stops_working_in_both_directions(party, bank, telco):
    brief = party("shop", lifetime=timedelta(seconds=4))
    introduce(brief, telco)
    channels = []
    with telco.listen(lambda channel, _: channels.append(channel)) as listener:
        brief.dial(listener).close()
        assert listener.still_trusted(channels[0])
        while not brief.me.card.expired:
            time.sleep(0.1)
        assert not listener.still_trusted(channels[0])
        assert_refused("your own certificate has expired", brief.dial, listener)
        with pytest.raises(InputError, match=r"expired.*renew"):
            telco.trust.dial(telco.me, "shop", address(listener))
    assert not telco.trust.knows("shop")
    assert not telco.trust.relay_keys(["shop"])
    for attempt in (brief.listen, lambda: bank.trusts(brief)):
        with pytest.raises(InputError, match=r"expired.*renew"):
            attempt()
    renew_identity(brief.home)
    assert telco.trusts(brief) == "renewed"


def test_both_ends_renew_without_a_restart(bank, telco):
    introduce(bank, telco)
    with telco.listen() as listener:
        renewed = renew_identity(telco.home)
        assert_refused("not the pinned one.*new card", bank.dial, listener)
        assert bank.trusts(telco) == "renewed"
        assert bank.seen_as(listener) == "bank"
        renew_identity(bank.home)
        assert_refused("does not trust", bank.dial, listener)
        assert telco.trusts(bank) == "renewed"
        assert bank.seen_as(listener) == "bank"
        assert_refused("does not trust", dial, address(listener), bank.me.tls, renewed.card.pin)
    assert renewed.tls.key != telco.me.tls.key
    assert verify(telco.me.signing_key, b"entry", renewed.sign(b"entry"))
    assert not verify(telco.me.signing_key, b"other", renewed.sign(b"entry"))
    assert not verify(b"short", b"entry", b"")
    with pytest.raises(InputError, match="older"):
        bank.trust.add(telco.me.card)


def test_relay_keys_are_those_of_the_trusted(party, bank, telco):
    telco.trusts(bank)
    telco.trusts(party("shop"))
    telco.trust.revoke("shop")
    keys = telco.trust.relay_keys(["bank", "shop", "other"])
    assert keys == {"bank": relay.public_key(bank.me.relay_secret)}
    assert [telco.trust.knows(name) for name in ("bank", "shop", "other")] == [True, False, False]


def test_a_damaged_store_lets_nobody_in(bank, telco, caplog):
    introduce(bank, telco)
    path = telco.home.folder / "trusted.json"
    whole = path.read_bytes()
    with telco.listen() as listener:
        path.write_bytes(whole[:-20])
        assert_refused("does not trust", bank.dial, listener)
        assert caplog.text.count("is damaged") == 1
        with pytest.raises(InputError, match="damaged"):
            telco.listen()
        path.write_bytes(whole)
        assert bank.seen_as(listener) == "bank"


def test_concurrent_changes_are_all_kept(party, telco):
    others = [party(f"p{number}") for number in range(8)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(telco.trusts, others))
    assert [card.name for card in telco.trust.pinned()] == [other.me.name for other in others]


@pytest.mark.parametrize(
    "new_key",
    [
        lambda: ec.generate_private_key(ec.SECP256R1()),
        lambda: ec.generate_private_key(ec.SECP384R1()),
        lambda: rsa.generate_private_key(65537, 2048),
    ],
    ids=["P-256", "P-384", "RSA"],
)
def test_an_authoritys_reissued_certificates_need_no_new_card(party, tmp_path, new_key):
    banks = Authority(tmp_path, "Issuing CA", parent=Authority(tmp_path))
    telcos = Authority(tmp_path)  # Both roots have the same name.
    bank = party("bank", banks.issue("fl.bank.example"))
    telco = party("telco", telcos.issue("fl.telco.example"))
    introduce(bank, telco)
    with telco.listen() as listener:
        assert bank.seen_as(listener) == "bank"
        for each, authority in ((bank, banks), (telco, telcos)):
            files = authority.issue("www.example", each.me.card.host, key=new_key()) | {"ca": None}
            assert not api.renew(home=each.home.folder, **files).changed
            assert load_identity(each.home).tls != each.me.tls
        assert bank.seen_as(listener) == "bank"
        telco.trust.revoke("bank")
        assert_refused("does not trust", bank.dial, listener)


def test_an_authority_vouches_for_one_name_of_one_party(party, telco, tmp_path):
    banks, shops, unknown = (Authority(tmp_path, name) for name in ("Bank", "Shop", "Bank"))
    bank = party("bank", banks.issue("fl.bank.example"))
    shop = party("shop", shops.issue("fl.shop.example"))
    introduce(bank, telco)
    introduce(shop, telco)
    for files in (
        banks.issue("printer.bank.example"),
        shops.issue("fl.bank.example"),
        unknown.issue("fl.bank.example"),
        banks.issue("colonnade.invalid"),
    ):
        wrong = issued(files).identity
        with telco.listen() as listener:
            assert_refused("does not trust", dial, address(listener), wrong, telco.me.card.pin)
            assert (bank.seen_as(listener), shop.seen_as(listener)) == ("bank", "shop")
        pins = [telco.me.tls.certificate]
        with Listener("127.0.0.1:0", wrong, pins, say_name, name="bank") as listener:
            assert_refused("not the pinned", telco.trust.dial, telco.me, "bank", address(listener))


def test_parties_under_one_authority_stay_apart(party, tmp_path):
    group = Authority(tmp_path)
    bank, shop, telco = (party(n, group.issue(f"{n}.example")) for n in ("bank", "shop", "telco"))
    introduce(bank, telco)
    introduce(shop, telco)
    with pytest.raises(InputError, match="could not be told from bank"):
        telco.trusts(party("twin", group.issue("bank.example")))
    with telco.listen() as listener:
        telco.trust.revoke("bank")
        assert_refused("does not trust", bank.dial, listener)
        assert shop.seen_as(listener) == "shop"
    with pytest.raises(InputError, match="another DNS name"):
        telco.trusts(party("bank", group.issue("bank.example")), replace=True)
    assert telco.trusts(party("bank", group.issue("new.example")), replace=True) == "replaced"
