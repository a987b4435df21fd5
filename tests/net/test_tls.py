"""Who gets through the handshake, and what a listener does with its jobs."""

import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import numpy as np
import pytest

from colonnade.errors import InputError, PeerError
from colonnade.net.certificates import HOST_NAME, Identity, name_of, new_identity
from colonnade.net.dial import ConnectError, dial
from colonnade.net.faults import Cause, FaultError
from colonnade.net.grpc_setup import SERVICE, grpc, has_port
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


def assert_refused(listener, words, identity=BANK, pinned=TELCO):
    started = time.monotonic()
    with pytest.raises(ConnectError, match=words) as caught:
        dial(f"127.0.0.1:{listener.port}", identity, pinned.certificate, wait=60)
    assert (caught.value.reason, caught.value.exit_status) == ("certificate", 2)
    assert time.monotonic() - started < 20


def health_of(listener, identity=BANK, service=""):
    from grpc_health.v1 import health_pb2, health_pb2_grpc

    credentials = grpc.ssl_channel_credentials(
        TELCO.certificate, identity.key, identity.certificate
    )
    settings = [("grpc.ssl_target_name_override", HOST_NAME), ("grpc.enable_http_proxy", 0)]
    with grpc.secure_channel(f"127.0.0.1:{listener.port}", credentials, settings) as connection:
        request = health_pb2.HealthCheckRequest(service=service)
        reply = health_pb2_grpc.HealthStub(connection).Check(request, timeout=10)
    return reply.ServingStatus.Name(reply.status)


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


def test_a_caller_is_told_that_its_own_certificate_has_expired():
    expired = new_identity("bank", timedelta(hours=-1))
    with listening(trusted=[expired]) as listener:
        assert_refused(listener, "your own certificate has expired", identity=expired)


def test_a_listener_refuses_an_expired_caller_that_tries_anyway(monkeypatch):
    monkeypatch.setattr(Identity, "expired", False)
    expired = new_identity("bank", timedelta(hours=-1))
    with listening(trusted=[expired]) as listener:
        assert_refused(listener, "does not trust yours", identity=expired)


def test_an_expired_listener_is_refused():
    expired = new_identity("telco", timedelta(hours=-1))
    with Listener("127.0.0.1:0", expired, [BANK.certificate], say_name) as listener:
        assert_refused(listener, "its certificate has expired", pinned=expired)


def test_a_listener_with_the_wrong_key_is_refused():
    with listening() as listener:
        assert_refused(listener, "not the pinned one", pinned=new_identity("telco"))


def test_a_listeners_own_certificate_starts_no_job():
    reasons = []
    with listening(on_refused=reasons.append) as listener:
        assert_refused(listener, "does not trust your certificate", identity=TELCO)
    assert reasons == ["certificate"]


def test_another_grpc_service_is_a_wrong_version():
    server = grpc.server(ThreadPoolExecutor(1))
    credentials = grpc.ssl_server_credentials([(TELCO.key, TELCO.certificate)])
    port = server.add_secure_port("127.0.0.1:0", credentials)
    server.start()
    with pytest.raises(ConnectError, match="same release") as caught:
        dial(f"127.0.0.1:{port}", BANK, TELCO.certificate, wait=60)
    server.stop(0).wait()
    assert (caught.value.reason, caught.value.exit_status) == ("version", 2)


@pytest.mark.parametrize("reply", [b"", b"HTTP/1.1 400 Bad Request\r\n\r\n"])
def test_a_port_without_tls_is_a_wrong_address(reply):
    def answer():
        with server.accept()[0] as connection:
            connection.recv(1 << 16)
            connection.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=answer, daemon=True).start()
        with pytest.raises(ConnectError, match="something else answers") as caught:
            dial(f"127.0.0.1:{server.getsockname()[1]}", BANK, TELCO.certificate)
    assert (caught.value.reason, caught.value.exit_status) == ("address", 1)


@pytest.mark.parametrize("address", ["", "127.0.0.1", "127.0.0.1:", "127.0.0.1:99999", "::1:80"])
def test_an_address_needs_a_host_and_a_port(address):
    assert not has_port(address)
    with pytest.raises(ConnectError, match="HOST:PORT"):
        dial(address, BANK, TELCO.certificate)
    with pytest.raises(InputError, match="HOST:PORT"):
        Listener(address, TELCO, [BANK.certificate], say_name)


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
        started = time.monotonic()
        with pytest.raises(PeerError, match="does not answer"):
            dial(address, BANK, TELCO.certificate, wait=3.2, patience=3)
        assert time.monotonic() - started < 5.5  # Not a second full attempt.


def test_loopback_ignores_proxy_settings(monkeypatch):
    for variable in ("no_proxy", "no_grpc_proxy"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("grpc_proxy", f"http://127.0.0.1:{free_port()}")
    with listening() as listener:
        assert name_seen_by(call(listener)) == "bank"


def test_a_full_listener_says_so_and_stays_healthy():
    reasons = []
    with listening(max_jobs=1, on_refused=reasons.append) as listener:
        first = call(listener)
        with pytest.raises(ConnectError, match="as many jobs as it allows") as caught:
            call(listener)
        assert (caught.value.reason, caught.value.exit_status, reasons) == ("busy", 1, ["busy"])
        assert health_of(listener) == health_of(listener, TELCO, SERVICE) == "SERVING"
        threading.Timer(0.5, first.close).start()
        waiting = dial(f"127.0.0.1:{listener.port}", SHOP, TELCO.certificate, wait=20)
        assert name_seen_by(waiting) == "shop"


def test_one_slot_serves_jobs_back_to_back():
    with listening(max_jobs=1) as listener:
        assert [name_seen_by(call(listener)) for _ in range(20)] == ["bank"] * 20


def test_a_slot_is_held_until_its_handler_ends():
    finish = threading.Event()
    with listening(lambda *_: finish.wait(30), max_jobs=1) as listener:
        call(listener).abort(FaultError("bank", Cause.INTERRUPTED))
        with pytest.raises(ConnectError, match="as many jobs"):
            call(listener)
        finish.set()
        assert listener.wait_until_idle(10)


def test_health_is_not_for_strangers():
    with listening() as listener, pytest.raises(grpc.RpcError):
        health_of(listener, new_identity("bank"))


def test_a_draining_listener_finishes_its_jobs_and_takes_no_more():
    with listening() as listener:
        running = call(listener)
        listener.drain()
        assert health_of(listener) == health_of(listener, service=SERVICE) == "NOT_SERVING"
        with pytest.raises(ConnectError, match="shutting down") as caught:
            call(listener)
        assert (caught.value.reason, listener.running) == ("busy", 1)
        closing = threading.Thread(target=listener.close, args=(60,))
        closing.start()
        assert health_of(listener) == "NOT_SERVING"
        assert name_seen_by(running) == "bank"
        closing.join(20)
        assert not closing.is_alive()


def test_closing_cuts_off_a_job_that_outlasts_the_grace():
    with listening(lambda channel, _: channel.receive("never", np.uint8, (1,))) as listener:
        stuck = call(listener)
        listener.close(0.1)
        with pytest.raises(PeerError, match="lost its connection"):
            name_seen_by(stuck)
        assert listener.wait_until_idle(10)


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
