"""Kill each of three parties at seeded random points, resume, and check what they are left with.

    python benchmarks/recovery.py --kills 60

A bank trains a sealed model with a telco and a shop that serve their tables, all as processes on
loopback. Each run suffers up to eight kills. A dead partner is started again, and the bank's
command is repeated with --resume until there is a model. Exits 1 unless every model scores as well
as an unbroken run's, and every ledger verifies after every kill. The last line is JSON.
"""

import argparse
import itertools
import json
import os
import random
import select
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

PARTIES = ("bank", "telco", "shop")
# In the order of a run. A kill comes a random moment after one of the first few such events.
EVENTS = {"start-up": 5, "linking": 6, "mid-tree": 3, "saving a round": 2, "saving the model": 3}
KILLS_A_RUN = 8
TOLERANCE = 0.01  # Of AUC. Sealed training is random, so unbroken runs differ too.
PATIENCE = 600


def run_mortally(folder: Path, arguments: list[str]) -> None:
    """Be the `colonnade` command, until the event that the file `doom` in the folder names."""
    from colonnade.cli import main
    from colonnade.net.channel import Channel
    from colonnade.party.checkpoints import Checkpoints

    seen, send, save = Counter(), Channel.send, Checkpoints.save
    order = folder / "doom"

    def happens(event: str) -> None:
        try:
            doom = json.loads(text := order.read_text())
        except FileNotFoundError:
            return
        if doom["event"] == event:
            seen[text] += 1
            if seen[text] == doom["count"]:
                threading.Timer(doom["delay"], os.kill, (os.getpid(), signal.SIGKILL)).start()
                if event.startswith("saving"):  # Or the process might end first.
                    time.sleep(doom["delay"] * 0.9)

    def on_file(action: str, details: tuple) -> None:
        if action in ("open", "os.mkdir", "os.rename", "sqlite3.connect"):
            path = str(details[0])
            if path.startswith(str(folder)) and path != str(order):
                happens("saving the model" if path.endswith(".partial") else "start-up")

    def sending(channel: Channel, step: str, array: object) -> None:
        happens("linking")
        send(channel, step, array)

    def saving(kept: Checkpoints, *latest: object) -> None:
        happens("saving a round")
        save(kept, *latest)
        happens("mid-tree")

    Channel.send, Checkpoints.save = sending, saving
    sys.addaudithook(on_file)
    sys.argv[1:] = arguments
    main()


class Party:
    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.folder, self.home, self.table = folder, folder / "home", folder / "table.csv"
        self.process: subprocess.Popen | None = None
        self.port = 0
        folder.mkdir()
        stack.callback(self.stop)

    def start(self, *arguments: object) -> None:
        self.stop()
        words = [__file__, "--as", self.folder, *arguments, "--home", self.home, "--json"]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [sys.executable, *map(str, words)], stdout=subprocess.PIPE, stderr=log
            )

    def serve(self) -> None:
        """Wait until it listens, or has died."""
        self.start("serve", "--listen", f"127.0.0.1:{self.port}", "--grace", 0)
        if not select.select([self.process.stdout], [], [], PATIENCE)[0]:
            self.fail("never began to listen")
        if line := self.process.stdout.readline():
            self.port = int(json.loads(line)["address"].rpartition(":")[2])

    def stop(self) -> None:
        if self.process is not None:
            self.process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self.process.wait(30)
            self.process.kill()
            self.process.communicate()
        self.process = None

    def fail(self, what: str) -> None:
        sys.exit(f"{self.folder.name} {what}:\n{(self.folder / 'log').read_text()[-3000:]}")


class Trial:
    def __init__(self, folder: Path, stack: ExitStack, trees: int) -> None:
        from colonnade.api import identity, offers

        self.parties = {name: Party(folder / name, stack) for name in PARTIES}
        self.bank, *self.partners = self.parties.values()
        self.trees, self.kills, self.resumes, self.checks = trees, Counter(), 0, 0
        self.labels = write_tables([party.table for party in self.parties.values()])
        cards = {name: identity.init(name, home=p.home).path for name, p in self.parties.items()}
        for ours, theirs in itertools.permutations(PARTIES, 2):
            identity.trust(cards[theirs], home=self.parties[ours].home)
        for party in self.partners:
            limits = {"trainings_per_id": "unlimited", "scores_per_id": "unlimited"}
            grant = {"to": "bank", "computing_partners": "telco", "home": party.home}
            offers.offer("customers", party.table, **grant, **limits)
            party.serve()

    def sources(self) -> dict[str, str]:
        served = {p.folder.name: f"grpcs://127.0.0.1:{p.port}/customers" for p in self.partners}
        return {"bank": str(self.bank.table)} | served

    def run(self, name: str, dooms: list[dict]) -> float:
        """Train through as many of these kills as can still happen, and give the model's AUC."""
        from sklearn.metrics import roc_auc_score

        import colonnade

        out, deadline = self.bank.folder / name, time.monotonic() + PATIENCE
        train = ["train", *(f"--party={n}={source}" for n, source in self.sources().items())]
        train += ["--label", "y", "--out", out, "--trees", self.trees, "--depth", 3, "--resume"]
        doom, excused = self._arm(dooms), False  # The bank may fail only if someone was killed.
        while True:
            if time.monotonic() > deadline:
                self.bank.fail("never finished")
            dead = [p for p in self.parties.values() if p.process and p.process.poll() is not None]
            for party in dead:
                status = party.process.returncode
                if status == -signal.SIGKILL and doom and party is self.parties[doom["party"]]:
                    self.kills[doom["party"], doom["event"]] += 1
                    party.stop()
                    self.verify()
                    doom, excused = self._arm(dooms), True
                    break
                if party is not self.bank or status not in (0, int(excused)):
                    party.fail(f"ended with status {status}")
                party.stop()
            else:
                if down := [party for party in self.partners if party.process is None]:
                    down[0].serve()
                elif self.bank.process is None:
                    if out.exists():
                        break
                    self.resumes, excused = self.resumes + 1, False
                    self.bank.start(*train)
                time.sleep(0.02)
        self.resumes -= 1
        self._arm([])
        scores = colonnade.predict(out, self.sources(), home=self.bank.home).scores
        self.verify()
        linked = scores["linked"].to_numpy()
        return roc_auc_score(self.labels[linked], scores["probability"].to_numpy()[linked])

    def verify(self) -> None:
        from colonnade.api import ledgers, offers, serving

        for party in self.parties.values():
            ledgers.verify_ledger(home=party.home)
            offers.offers(home=party.home)
            if any("damaged" in each.summary for each in serving.models(home=party.home)):
                party.fail("holds a damaged model")
            self.checks += 1

    def _arm(self, dooms: list[dict]) -> dict | None:
        for party in self.parties.values():
            (party.folder / "doom").unlink(missing_ok=True)
        if not dooms:
            return None
        doom = dooms.pop(0)
        victim = self.parties[doom["party"]]
        if doom["event"] == "start-up":
            victim.stop()
        (draft := victim.folder / "draft").write_text(json.dumps(doom))
        draft.rename(victim.folder / "doom")
        return doom


def write_tables(paths: list[Path], rows: int = 3000):
    """Give each party three columns that bear on the label, and return the label."""
    import numpy as np
    import polars as pl

    chance = np.random.default_rng(0)
    columns = chance.normal(size=(3, rows, 3)).round(3)
    labels = ((columns @ [1, 0.5, 0.2]).sum(axis=0) + chance.logistic(size=rows) > 0).astype(int)
    for number, path in enumerate(paths):
        table = pl.DataFrame(columns[number], ["a", "b", "c"]).with_row_index("id")
        table = table.sample(fraction=0.9, seed=number) if number else table.with_columns(y=labels)
        table.write_csv(path)
    return labels


def draw(chance: random.Random, kills: Counter, count: int, round_seconds: float) -> list[dict]:
    """The next run's kills. The parties and points that have had the fewest come first."""
    chosen, kills = [], kills.copy()
    for _ in range(count):
        points = list(itertools.product(PARTIES, EVENTS))
        chance.shuffle(points)
        suffered = Counter(party for party, _ in kills.elements())
        chosen.append(point := min(points, key=lambda each: (kills[each], suffered[each[0]])))
        kills[point] += 1
    return [
        {
            "party": party,
            "event": event,
            "count": chance.randint(1, EVENTS[event] + 2 * (party == "bank" and "model" in event)),
            "delay": chance.uniform(0, round_seconds if event == "mid-tree" else 0.002),
        }
        for party, event in sorted(chosen, key=lambda each: list(EVENTS).index(each[1]))
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description="Kill parties at random points, and resume.")
    parser.add_argument("--kills", type=int, default=60, help="at least this many in all")
    parser.add_argument("--trees", type=int, default=12)
    parser.add_argument("--seed", type=int, default=0)
    settings, started = parser.parse_args(), time.monotonic()
    chance, broken = random.Random(settings.seed), []
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        trial = Trial(Path(folder).resolve(), stack, settings.trees)
        unbroken = trial.run("unbroken", [])
        print(f"Unbroken: AUC {unbroken:.4f}", flush=True)
        while (left := settings.kills - trial.kills.total()) > 0 and len(broken) < settings.kills:
            dooms = draw(chance, trial.kills, min(left, KILLS_A_RUN), round_seconds=0.15)
            broken.append(trial.run(f"run-{len(broken)}", dooms))
            print(f"{trial.kills.total()} kills so far: AUC {broken[-1]:.4f}", flush=True)
    kills = {party: {event: trial.kills[party, event] for event in EVENTS} for party in PARTIES}
    good = left <= 0 and all(auc > unbroken - TOLERANCE for auc in broken)
    facts = {"good": good, "kills": kills, "runs": len(broken), "commands_repeated": trial.resumes}
    facts |= {"ledgers_verified": trial.checks, "unbroken_auc": unbroken, "auc": broken}
    print(json.dumps(facts | {"seconds": round(time.monotonic() - started)}))
    sys.exit(0 if good else 1)


if __name__ == "__main__":
    if sys.argv[1:2] == ["--as"]:
        run_mortally(Path(sys.argv[2]), sys.argv[3:])
    main()
