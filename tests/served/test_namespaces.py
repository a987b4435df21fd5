"""Three parties on networks of their own, where only the label holder can dial out."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest
from served.world import TABLES
from sklearn.metrics import roc_auc_score


def apart(*arguments):
    private = ["--net", "--mount", *(["--map-root-user"] if os.geteuid() else [])]
    command = ["unshare", *private, sys.executable, Path(__file__).with_name("apart.py")]
    direct = {key: value for key, value in os.environ.items() if not key.lower().endswith("_proxy")}
    return subprocess.run(
        [*command, *arguments], env=direct, capture_output=True, text=True, check=False, timeout=900
    )


def test_partners_that_cannot_dial_out_train_and_predict(world):
    if not (shutil.which("unshare") and shutil.which("ip")):
        pytest.skip("It needs Linux's unshare and ip.")
    if (allowed := apart()).returncode:
        pytest.skip(f"The system refuses such namespaces: {allowed.stderr.splitlines()[0]}")
    ran = apart(world.folder)
    assert ran.returncode == 0, ran.stderr
    facts = json.loads(ran.stdout)
    assert facts["open"] == [True, True]  # So the probe works, and it is the wall that stops it.
    assert facts["walled"] == facts["between"] == [False, False]
    assert min(facts["train"]["splits"].values()) > 0
    assert facts["predict"]["rows_linked"] == facts["train"]["rows_linked"] > 1000
    scores = pl.read_csv(world.bank.folder / "scores.csv")
    assert roc_auc_score(TABLES["bank"]["y"], scores["probability"]) > 0.82
