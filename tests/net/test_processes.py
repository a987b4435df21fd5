"""Partners as real processes, behind real TLS on loopback."""

import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import msgspec
import numpy as np
import pytest

from colonnade.net.certificates import new_identity
from colonnade.net.dial import dial
from colonnade.net.faults import Cause, FaultError
from colonnade.net.meter import Meter
from colonnade.net.network import Network

SCRIPT = Path(__file__).with_name("partner_process.py")


def order(channel, verb, amount=0):
    record = msgspec.defstruct("Order", ["verb", "amount"])(verb, amount)
    channel.send_record("order", record)


@pytest.fixture
def start(tmp_path):
    """Start the named partners; return bank's network and their processes."""
    processes = []

    def start(*partners, patience=30):
        names = ("bank", *partners)
        identities = {name: new_identity(name) for name in names}
        for name, identity in identities.items():
            (tmp_path / f"{name}.key").write_bytes(identity.key)
            (tmp_path / f"{name}.pem").write_bytes(identity.certificate)
        for name in partners:
            command = [sys.executable, SCRIPT, tmp_path, name, str(patience)]
            pipe = subprocess.PIPE
            processes.append(subprocess.Popen(command, stdout=pipe, stderr=pipe, text=True))
        channels = {}
        for party, process in enumerate(processes, start=1):
            address = f"127.0.0.1:{int(process.stdout.readline())}"
            pinned = identities[names[party]].certificate
            channels[party] = dial(address, identities["bank"], pinned, patience=patience)
            assert process.stdout.readline() == "started\n"
        return Network(names, 0, channels, Meter()), *processes

    yield start
    for process in processes:
        process.kill()
        process.communicate()


def last_words(process):
    out, err = process.communicate(timeout=30)
    assert (process.returncode, err) == (0, "")
    return out.strip()


def failure_of(network, action):
    with pytest.raises(FaultError) as caught, network:
        action()
    return caught.value.party, caught.value.code


def wait_for(network, party):
    return lambda: network.channel(party).receive("never sent", np.uint8, (1,))


def test_a_job_exchanges_arrays_of_any_size_and_ends_quietly(start, capfd):
    network, telco = start("telco")
    with network:
        channel = network.channel(1)
        for size in (0, 1, 1000, 5_000_001):
            order(channel, "exchange", size)
            theirs = channel.exchange("words", np.full(size, 3, np.uint64))
            assert np.array_equal(theirs, np.arange(size))
            assert channel.receive("sum", np.uint64, ()) == 3 * size
        order(channel, "finish")
    assert last_words(telco) == "finished"
    assert capfd.readouterr().err == ""


def test_a_death_is_named_by_everyone_whoever_they_wait_for(start):
    network, telco, shop = start("telco", "shop", patience=600)
    threading.Timer(0.1, shop.kill).start()
    assert failure_of(network, wait_for(network, 1)) == ("shop", Cause.LOST)
    assert "shop died" in last_words(telco)


@pytest.mark.parametrize("megabytes_in_flight", [0, 64])
def test_a_stopped_process_is_named(start, megabytes_in_flight):
    network, telco = start("telco", patience=1.5)
    telco.send_signal(signal.SIGSTOP)
    network.channel(1).send("bulk", np.zeros(megabytes_in_flight << 20, np.uint8))
    assert failure_of(network, wait_for(network, 1)) == ("telco", Cause.SILENT)


def test_neither_computing_nor_waiting_a_turn_counts_as_hanging(start):
    network, telco, shop = start("telco", "shop", patience=1.5)
    with network:
        order(network.channel(1), "hold the GIL", 3)
        order(network.channel(1), "finish")
        network.channel(1).receive("done", np.float64, (0,))
        order(network.channel(2), "finish")
    assert last_words(telco) == last_words(shop) == "finished"


def test_a_refusal_crosses_as_a_code_without_its_text(start):
    network, _ = start("telco")
    order(network.channel(1), "refuse")
    with pytest.raises(FaultError, match="telco stopped because its input") as caught, network:
        wait_for(network, 1)()
    assert "private" not in str(caught.value)


def test_ctrl_c_interrupts_a_blocked_receive(start):
    network, telco = start("telco")
    time.sleep(0.2)
    telco.send_signal(signal.SIGINT)
    assert failure_of(network, wait_for(network, 1)) == ("telco", Cause.INTERRUPTED)
    assert last_words(telco) == "KeyboardInterrupt()"
