import json

import polars as pl
import pytest
from customers import make_customers

import colonnade
from colonnade.errors import InputError, PeerError
from colonnade.net.channel import Channel
from colonnade.net.faults import PolicyError
from colonnade.party.agreement import VERSION, Proposal
from colonnade.party.jobs import LinkJob
from colonnade.party.names import check_names

PARTIES = ("bank", "telco")


def proposal(job, version=VERSION):
    return Proposal(version, json.dumps({"job": job}))


def test_a_proposal_is_read_back():
    job = {"type": "link", "parties": PARTIES, "link_id": "a" * 32}
    assert proposal(job).read(*PARTIES).job == LinkJob(PARTIES, "a" * 32)


def test_another_version_is_refused_even_if_its_job_cannot_be_read():
    with pytest.raises(PolicyError, match="same release"):
        proposal({"type": "dream"}, VERSION + 1).read(*PARTIES)


@pytest.mark.parametrize(
    ("job", "cause"),
    [
        ({"type": "dream", "parties": PARTIES}, "not valid"),
        ({"type": "link", "parties": PARTIES, "path": "x"}, "not valid"),
        ({"type": "link", "parties": [*PARTIES, "../x"]}, "not valid"),
        ({"type": "link", "parties": []}, "not valid"),
        ({"type": "link", "parties": ["bank", "shop"]}, "other parties"),
        ({"type": "link", "parties": ["shop", "telco"]}, "other parties"),
        (
            {"type": "predict", "parties": PARTIES, "model_id": "../x", "protection": "sealed"},
            "not valid",
        ),
    ],
)
def test_any_other_proposal_is_refused(job, cause):
    with pytest.raises(PeerError, match=f"^bank .*{cause}"):
        proposal(job).read(*PARTIES)


@pytest.mark.parametrize(
    "name", ["", "..", "a/b", "a b", "-a", "*", "NUL", "a\n", "x" * 41, "BANK", "銀" * 22]
)
def test_a_name_must_make_a_folder_of_its_own(name):
    check_names(["bank", "Zürich-2", "銀行"])
    with pytest.raises(InputError):
        check_names(["bank", name])


def test_the_label_holder_sends_nothing_private_and_opens_no_partners_file(tmp_path, monkeypatch):
    bank, telco, _ = make_customers(300)
    bank = bank.select("id", "income", verdict=pl.col("y").replace_strict({0: "repaid", 1: "lost"}))
    telco.write_csv(tmp_path / "telco.csv")
    records, send = [], Channel.send_record

    def record(channel, step, struct):
        records.append(repr(struct))
        send(channel, step, struct)

    monkeypatch.setattr(Channel, "send_record", record)
    monkeypatch.setattr("colonnade.tables.reading._read_file", pytest.fail)
    colonnade.train(
        {"bank": bank, "telco": tmp_path / "telco.csv"},
        "verdict",
        out=tmp_path / "run",
        protection="labels-only",
        trees=1,
        seed=987654321,
    )
    sent = " ".join(records)
    assert "model_id" in sent
    for secret in ("987654321", "repaid", "verdict", "income", str(tmp_path)):
        assert secret not in sent
