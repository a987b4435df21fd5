"""A gRPC link under strain: routes that go dead, receivers that lag, and long queues."""

import contextlib
import queue
import select
import socket
import threading
import time

import numpy as np
import pytest

from colonnade.errors import PeerError
from colonnade.net import frames, stream
from colonnade.net.certificates import new_identity
from colonnade.net.dial import dial
from colonnade.net.faults import Cause, FaultError
from colonnade.net.listen import Listener

BANK, TELCO = new_identity("bank"), new_identity("telco")


@contextlib.contextmanager
def connected(route=contextlib.nullcontext, patience=30):
    """Both ends of a real connection: bank's channel, then telco's."""
    accepted, finished = queue.SimpleQueue(), threading.Event()

    def hand_over(channel, _):
        accepted.put(channel)
        finished.wait()

    listener = Listener("127.0.0.1:0", TELCO, [BANK.certificate], hand_over, patience=patience)
    with listener, route(listener.port) as port:
        bank = dial(f"127.0.0.1:{port}", BANK, TELCO.certificate, patience=patience)
        try:
            yield bank, accepted.get()
        finally:
            finished.set()
            bank.abort(FaultError("bank", Cause.FAILED))


class Route:
    """A TCP proxy that swallows all traffic once `dead` is set."""

    dead = False

    @contextlib.contextmanager
    def __call__(self, port):
        with socket.create_server(("127.0.0.1", 0)) as server:
            threading.Thread(target=self.carry, args=(server, port), daemon=True).start()
            yield server.getsockname()[1]

    def carry(self, server, port):
        near, far = server.accept()[0], socket.create_connection(("127.0.0.1", port))
        with near, far, contextlib.suppress(OSError):
            ends = [near, far]
            while ends:
                source = select.select(ends, [], [])[0][0]
                if not (piece := source.recv(1 << 16)):
                    ends.remove(source)
                elif not self.dead:
                    (far if source is near else near).sendall(piece)


def test_both_ends_give_up_a_black_hole():
    route = Route()
    with connected(route, patience=1.5) as (bank, telco):
        route.dead = True
        with pytest.raises(PeerError, match="telco stopped answering"):
            bank.receive("never sent", np.uint8, ())
        with pytest.raises(PeerError, match="bank died, hangs"):
            telco.receive("never sent", np.uint8, ())


def test_a_lagging_receiver_holds_a_bounded_amount_and_loses_nothing(monkeypatch):
    monkeypatch.setattr(stream, "_INBOX_BYTES", 2 << 20)
    array = np.random.default_rng(0).integers(0, 1 << 63, 6 << 20)
    with connected() as (bank, telco):
        bank.send("bulk", array)
        telco.send("bulk", array)
        time.sleep(0.1)
        for channel in (bank, telco):
            assert channel.inbox.held_bytes <= (2 << 20) + frames.MAX_FRAME_BYTES
            assert np.array_equal(channel.receive("bulk", array.dtype, array.shape), array)


@pytest.mark.parametrize("quitter", [0, 1])
def test_what_was_sent_before_an_abort_arrives(quitter):
    with connected() as ends:
        ends[quitter].send("verdict", np.array(7))
        ends[quitter].abort(FaultError("shop", Cause.REFUSED))
        assert ends[1 - quitter].receive("verdict", np.int64, ()) == 7
        with pytest.raises(PeerError, match="shop stopped because"):
            ends[1 - quitter].receive("more", np.int64, ())


def test_an_abort_overtakes_a_long_queue():
    link = stream.StreamLink("telco", patience=30)
    for frame in frames.encode(frames.ARRAY, 1, b"bulk", bytes(8 << 20)):
        link.put(frame)
    link.put(abort := frames.encode_abort(FaultError("shop", Cause.LOST)))
    assert next(link.outgoing()) == abort
