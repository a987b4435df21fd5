"""Time `colonnade serve-model` against a real `colonnade serve`, and compare with the targets.

    python benchmarks/online.py [--keep FOLDER]

The model has 100 sealed trees of depth 5, on 50 columns at each party. Every request is one row
over HTTP, with an id that the partner has, and counts against its quotas. The client and both
servers share this machine, on loopback. --keep reuses the tables, models and tags of a run.
"""

import argparse
import http.client
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import numpy as np
import polars as pl
import psutil
from commands import COLONNADE, run

SIZES = {"small": 5_000, "large": 1_000_000}
CUSTOMERS, COLUMNS = 5_000, 50
SINGLE, MANY, CLIENTS = 2_000, 10_000, 32


def target(what: str, found: float, *, least: float = 0, most: float = float("inf")) -> None:
    wanted = f"at least {least}" if least else f"at most {most}"
    verdict = "met" if (least or -np.inf) <= found <= most else "MISSED"
    print(f"    {what}: {found:.4g} ({wanted}: {verdict})", flush=True)
    missed.append(verdict != "met")


def at(party: str) -> str:
    return f"--home={scratch / party}"


def set_up() -> None:
    random = np.random.default_rng(0)
    ids = pl.Series("id", random.permutation(SIZES["large"]) + 10**9).cast(pl.String)
    ours = random.standard_normal((CUSTOMERS, COLUMNS)).round(4)
    theirs = random.standard_normal((SIZES["large"], COLUMNS)).round(4)
    weights = random.standard_normal((2, COLUMNS)) / np.sqrt(np.arange(1, COLUMNS + 1))
    margin = ours @ weights[0] + theirs[:CUSTOMERS] @ weights[1] + random.logistic(size=CUSTOMERS)
    bank = pl.DataFrame(ours, [f"a{i}" for i in range(COLUMNS)]).with_columns(ids[:CUSTOMERS])
    bank.with_columns(y=margin > 0).write_parquet(scratch / "bank.parquet")
    telco = pl.DataFrame(theirs, [f"b{i}" for i in range(COLUMNS)]).with_columns(ids)
    for party in ("bank", "telco"):
        run(*COLONNADE, "init", party, at(party))
    for party, other in (("bank", "telco"), ("telco", "bank")):
        run(*COLONNADE, "trust", scratch / other / f"{other}.card", at(party))
    for table, rows in SIZES.items():
        telco.head(rows).write_parquet(path := scratch / f"{table}.parquet")
        terms = ["--to=bank", "--scores-per-id=1000"]
        run(*COLONNADE, "offer", f"{table}={path}", *terms, at("telco"))


@contextmanager
def listening(*arguments: object):
    """A server's process, and the facts that it prints once it is ready."""
    words = [*COLONNADE, *map(str, arguments), "--listen=127.0.0.1:0", "--json"]
    with (
        tempfile.TemporaryFile("w+") as errors,
        psutil.Popen(words, stdout=subprocess.PIPE, stderr=errors) as process,
    ):
        try:
            if not (line := process.stdout.readline()) or "error" in (facts := json.loads(line)):
                errors.seek(0)
                sys.exit(f"{' '.join(words)} failed:\n{errors.read()[-3000:]}")
            yield process, facts
        finally:
            process.terminate()


def ask(url: str, rows: list[int]) -> list[float]:
    """Send a request for each row, one after another, and give their seconds."""
    seconds = []
    with closing(http.client.HTTPConnection(urlsplit(url).netloc, timeout=60)) as connection:
        for row in rows:
            started = time.perf_counter()
            connection.request("POST", "/score", bodies[row], {"Content-Type": "application/json"})
            (score,) = json.load(connection.getresponse())["scores"]
            seconds.append(time.perf_counter() - started)
            assert score["linked"], score
            assert score["probability"] == expected[url][row], score
    return seconds


def ask_together(url: str, count: int) -> list[float]:
    rows = [row % CUSTOMERS for row in range(count)]
    with ThreadPoolExecutor(CLIENTS) as pool:
        shares = pool.map(lambda first: ask(url, rows[first::CLIENTS]), range(CLIENTS))
        return [seconds for share in shares for seconds in share]


def start_scoring(stack: ExitStack, address: str, table: str):
    model, scores = scratch / f"{table}-model", scratch / f"{table}.csv"
    partner = [f"--party=telco=grpcs://{address}/{table}", at("bank")]
    both = [f"--party=bank={scratch / 'bank.parquet'}", *partner]
    if not scores.exists():
        settings = ["--label=y", "--trees=100", "--depth=5", "--holdout=0", "--overwrite"]
        run(*COLONNADE, "train", *both, *settings, f"--out={model}")
        run(*COLONNADE, "predict", model, *both, f"--out={scores}")
    for attempt in ("first start", "second start"):
        started = time.perf_counter()
        scorer = stack.enter_context(ExitStack())
        process, facts = scorer.enter_context(listening("serve-model", model, *partner))
        print(
            f"{SIZES[table]:,} rows, {attempt}: {time.perf_counter() - started:.1f} s", flush=True
        )
        if attempt == "first start":
            scorer.close()
    expected[facts["url"]] = pl.read_csv(scores)["probability"].to_list()
    return process, facts["url"]


def measure(partner: psutil.Process, caller: psutil.Process, urls: dict[str, str]) -> None:
    print(f"One request at a time, {SINGLE:,} for each table")
    seconds = {table: [] for table in urls}
    for first in range(0, SINGLE, 100):  # In turns, so that other load falls on both alike.
        for table, url in urls.items():
            seconds[table] += ask(url, list(range(first, first + 100)))
    small, large = (statistics.median(seconds[table]) for table in SIZES)
    target("ms at the median", 1000 * large, most=50)
    target("ms at the 99th percentile", 1000 * np.quantile(seconds["large"], 0.99), most=200)
    target(f"times the median with {SIZES['small']:,} rows", large / small, most=1.2)

    print(f"{MANY:,} requests from {CLIENTS} clients at once")
    ask_together(urls["large"], MANY // 5)  # Until the pools of transfers have their full size.
    servers = {"serve-model": caller, "serve": partner}
    before = {name: each.memory_info().rss for name, each in servers.items()}
    started = time.perf_counter()
    waits = 1000 * np.quantile(ask_together(urls["large"], MANY), [0.5, 0.99])
    target("rows a second", MANY / (time.perf_counter() - started), least=500)
    print(f"    ms at the median and the 99th percentile: {waits[0]:.0f} and {waits[1]:.0f}")
    for name, each in servers.items():
        grown = (each.memory_info().rss - before[name]) / 2**20
        target(f"MiB that {name} grew, from {before[name] >> 20}", grown, most=10)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--keep", type=Path, metavar="FOLDER")
    options, missed, expected = parser.parse_args(), [], {}
    os.environ.pop("COLONNADE_TOKEN", None)
    with ExitStack() as running:
        scratch = Path(options.keep or running.enter_context(tempfile.TemporaryDirectory()))
        scratch.mkdir(parents=True, exist_ok=True)
        if not (scratch / "large.parquet").exists():
            set_up()
        customers = pl.read_parquet(scratch / "bank.parquet").drop("y").to_dicts()
        bodies = [json.dumps({"rows": [row]}).encode() for row in customers]
        server, served = running.enter_context(listening("serve", at("telco")))
        scorers = {table: start_scoring(running, served["address"], table) for table in SIZES}
        measure(server, scorers["large"][0], {table: url for table, (_, url) in scorers.items()})
    sys.exit(any(missed))
