import threading

import msgspec
import numpy as np
import pytest

from colonnade.errors import PeerError
from colonnade.net import channel, frames
from colonnade.net.faults import Cause, FaultError
from colonnade.net.memory import channel_pair

WORDS = np.random.default_rng(0).integers(0, 1 << 64, 400_000, np.uint64)
CHUNK_WORDS = frames.CHUNK_BYTES // 8


class Terms(msgspec.Struct, forbid_unknown_fields=True):
    trees: int
    note: str = ""


class Other(msgspec.Struct):
    depth: int


@pytest.fixture
def ends():
    return channel_pair("bank", "telco")


@pytest.mark.parametrize(
    "array",
    [
        WORDS,
        WORDS[:CHUNK_WORDS],
        WORDS[: CHUNK_WORDS + 1],
        WORDS[::-3],
        WORDS[:12].reshape(3, 4).T,
        np.broadcast_to(np.float32(2), (5, 2)),
        np.empty((3, 0), np.int16),
        np.array(1.5),
        np.array([True, False]),
        np.array([b"tag"], "S10"),
    ],
    ids=lambda array: f"{array.dtype}{array.shape}",
)
def test_an_array_arrives_as_a_fresh_copy(ends, array):
    bank, telco = ends
    bank.send("step", array)
    received = telco.receive("step", array.dtype, array.shape)
    np.testing.assert_array_equal(received, array, strict=True)
    assert all(received.flags[flag] for flag in ("OWNDATA", "WRITEABLE", "ALIGNED", "C"))


def test_both_may_send_first_and_reuse_the_array(ends):
    for end in ends:
        scratch = WORDS.copy()
        end.send("step", scratch)
        scratch[:] = 0
    for end in ends:
        assert np.array_equal(end.receive("step", np.uint64, WORDS.shape), WORDS)


@pytest.mark.parametrize(
    "expected",
    [
        ("other", np.uint64, (2, 3)),
        ("step", np.int64, (2, 3)),
        ("step", np.uint64, (3, 2)),
        ("step", np.uint64, (1 << 50,)),  # Could not be allocated.
    ],
)
def test_anything_unexpected_names_the_peer(ends, expected):
    bank, telco = ends
    bank.send("step", np.zeros((2, 3), np.uint64))
    with pytest.raises(PeerError, match=r"bank sent 'step <u8 \(2, 3\)' where"):
        telco.receive(*expected)


def test_objects_are_never_sent(ends):
    with pytest.raises(TypeError):
        ends[0].send("step", np.array([{}]))


def test_flags_must_be_zero_or_one(ends):
    ends[0].send("step", np.array([2], np.uint8).view(bool))
    with pytest.raises(PeerError, match="neither true nor false"):
        ends[1].receive("step", bool, (1,))


def test_records_are_typed_and_small(ends):
    bank, telco = ends
    bank.send_record("terms", Terms(3))
    assert telco.receive_record("terms", Terms) == Terms(3)
    with pytest.raises(ValueError, match="exceeds"):
        bank.send_record("terms", Terms(3, "x" * frames.MAX_RECORD_BYTES))
    bank.send_record("terms", Other(3))
    with pytest.raises(PeerError, match="invalid record"):
        telco.receive_record("terms", Terms)


@pytest.mark.parametrize("kind", [frames.ARRAY, frames.RECORD])
def test_a_damaged_frame_gives_a_value_or_a_printable_peer_error(kind):
    rng = np.random.default_rng(kind)
    label = b"step <u8 (2,)" if kind == frames.ARRAY else b"step"
    payload = bytes(16) if kind == frames.ARRAY else msgspec.msgpack.encode(Terms(1, "note"))
    (intact,) = frames.encode(kind, 1, label, payload)
    messages = []
    for _ in range(2000):
        frame = bytearray(intact)
        frame[rng.integers(len(frame))] = rng.integers(rng.choice([8, 256]))
        _, telco = channel_pair("bank", "telco")
        telco.inbox.deliver(bytes(frame[: rng.integers(2 * len(frame))]))
        try:
            if kind == frames.ARRAY:
                telco.receive("step", np.uint64, (2,))
            else:
                telco.receive_record("step", Terms)
        except PeerError as error:
            messages.append(str(error))
    assert len(messages) > 1000
    assert all(message.isprintable() for message in messages)


def test_a_message_cut_short_is_an_error(ends):
    bank, telco = ends
    label = frames.array_label("step", WORDS.dtype, WORDS.shape)
    telco.inbox.deliver(next(frames.encode(frames.ARRAY, 1, label, WORDS.tobytes())))
    bank.send("next", WORDS)
    with pytest.raises(PeerError, match="broke off"):
        telco.receive("step", WORDS.dtype, WORDS.shape)


def test_a_record_sent_before_an_abort_can_still_be_read(ends):
    bank, telco = ends
    telco.send_record("terms", Terms(0))
    telco.abort(FaultError("telco", Cause.REFUSED))
    bank.send("step", WORDS)
    assert bank.receive_record("terms", Terms) == Terms(0)
    with pytest.raises(PeerError, match="telco stopped because"):
        bank.send("step", WORDS)


def test_idle_work_runs_until_it_is_done_or_a_message_arrives(ends):
    bank, telco = ends
    calls = []

    def work():
        calls.append(None)
        if len(calls) == 3:
            bank.send("first", WORDS)
        if len(calls) == 5:
            threading.Timer(0.02, bank.send, ("second", WORDS)).start()
        return len(calls) < 5

    telco.while_waiting = work
    telco.receive("first", WORDS.dtype, WORDS.shape)
    assert len(calls) == 3
    telco.receive("second", WORDS.dtype, WORDS.shape)
    assert len(calls) == 5


def test_the_observer_sees_every_message(ends):
    bank, telco = ends
    seen = []
    bank.observer = lambda *message: seen.append((*message[:3], message[3].tobytes()))
    telco.send("step", WORDS[:1])
    bank.exchange("step", WORDS[1:2])
    bank.send_record("terms", Terms(1))
    assert seen == [
        ("send", "telco", "step", WORDS[1:2].tobytes()),
        ("receive", "telco", "step", WORDS[:1].tobytes()),
        ("send", "telco", "terms", msgspec.msgpack.encode(Terms(1))),
    ]


def test_a_sender_far_ahead_waits_for_room(ends, monkeypatch):
    monkeypatch.setattr(channel, "BACKLOG_BYTES", 1000)
    bank, telco = ends
    bank.send("step", WORDS)
    sender = threading.Thread(target=bank.send, args=("step", WORDS))
    sender.start()
    sender.join(0.05)
    assert sender.is_alive()
    for _ in range(2):
        telco.receive("step", WORDS.dtype, WORDS.shape)
    sender.join()
