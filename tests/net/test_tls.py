"""Who gets through the handshake, and what a listener does with its jobs."""

import socket
import threading
from datetime import timedelta

import numpy as np
import pytest

from colonnade.errors import InputError, PeerError
from colonnade.net.certificates import name_of, new_identity
from colonnade.net.dial import dial
from colonnade.net.listen import Listener

BANK, TELCO, SHOP = (new_identity(name) for name in ("bank", "telco", "shop"))


def say_name(channel, caller):
    channel.send("name", np.frombuffer(caller.encode(), np.uint8))


def listening(handler=say_name, trusted=(BANK, SHOP), port=0, **limits):
    pins = [identity.certificate for identity in trusted]
    return Listener(f"127.0.0.1:{port}", TELCO, pins, handler, **limits)


def call(listener, identity=BANK, pinned=TELCO):
    return dial(f"127.0.0.1:{listener.port}", identity, pinned.certificate)


def name_seen_by(channel):
    name = channel.receive("name", np.uint8, (4,)).tobytes().decode()
    channel.close()
    return name


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_one_listener_serves_several_callers_at_once():
    renewed = new_identity("bank")
    with listening(trusted=(BANK, SHOP, renewed)) as listener:
        channels = [call(listener, identity) for identity in (BANK, SHOP, renewed)]
        assert [channel.peer for channel in channels] == ["telco"] * 3
        assert [name_seen_by(channel) for channel in channels] == ["bank", "shop", "bank"]


def test_a_caller_with_the_right_name_and_the_wrong_key_is_refused(capfd):
    callers = []
    with (
        listening(lambda _, caller: callers.append(caller)) as listener,
        pytest.raises(PeerError, match="does not trust"),
    ):
        call(listener, new_identity("bank"))
    assert not callers
    assert capfd.readouterr().err == ""


def test_an_expired_certificate_is_refused():
    expired = new_identity("bank", timedelta(hours=-1))
    with listening(trusted=[expired]) as listener, pytest.raises(PeerError, match="your own"):
        call(listener, expired)


def test_a_listener_with_the_wrong_key_is_refused():
    with listening() as listener, pytest.raises(PeerError, match="not the pinned one"):
        call(listener, pinned=new_identity("telco"))


def test_a_dial_fails_at_once_unless_asked_to_wait():
    port = free_port()
    with pytest.raises(PeerError, match="nothing listens there"):
        dial(f"127.0.0.1:{port}", BANK, TELCO.certificate)
    listeners = []
    late = threading.Timer(0.2, lambda: listeners.append(listening(port=port)))
    late.start()
    assert name_seen_by(dial(f"127.0.0.1:{port}", BANK, TELCO.certificate, wait=20)) == "bank"
    late.join()
    listeners[0].close()


def test_a_dial_gives_up_on_a_port_that_never_answers():
    with socket.create_server(("127.0.0.1", 0)) as mute:
        address = f"127.0.0.1:{mute.getsockname()[1]}"
        with pytest.raises(PeerError, match="does not answer"):
            dial(address, BANK, TELCO.certificate, patience=0.3)


def test_loopback_ignores_proxy_settings(monkeypatch):
    for variable in ("no_proxy", "no_grpc_proxy"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("grpc_proxy", f"http://127.0.0.1:{free_port()}")
    with listening() as listener:
        assert name_seen_by(call(listener)) == "bank"


def test_a_full_listener_says_so():
    with listening(max_jobs=1) as listener:
        first = call(listener)
        with pytest.raises(PeerError, match="as many jobs as it allows"):
            call(listener)
        assert name_seen_by(first) == "bank"


def test_a_failing_handler_ends_its_own_job_only():
    def fail_for_shop(channel, caller):
        if caller == "shop":
            raise KeyError("a private detail")
        say_name(channel, caller)

    with listening(fail_for_shop) as listener:
        doomed = call(listener, SHOP)
        with pytest.raises(PeerError, match=r"^telco stopped with an error of its own\.$"):
            doomed.close()
        assert name_seen_by(call(listener)) == "bank"


def test_a_port_in_use_is_refused():
    with listening() as listener, pytest.raises(InputError, match="in use"):
        listening(port=listener.port)


def test_a_pin_is_one_certificate_with_a_usable_name():
    assert name_of(new_identity("Société Générale").certificate) == "Société Générale"
    for pin in (b"", b"not a certificate", BANK.certificate + SHOP.certificate):
        with pytest.raises(InputError):
            name_of(pin)
    for name in ("", "x" * 65, "two\nlines"):
        with pytest.raises(InputError):
            new_identity(name)
