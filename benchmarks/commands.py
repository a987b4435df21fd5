"""Run a whole command and measure it from outside. Peak memory is read from Linux's /proc."""

import contextlib
import json
import os
import re
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil

COLONNADE = [sys.executable, "-m", "colonnade"]


@dataclass(frozen=True)
class Run:
    seconds: float
    peak_bytes: int  # Of the largest single process, and so of the largest party.
    report: dict  # The last line of its output, if that is JSON.
    errors: str


def _peak(process: psutil.Process) -> int:
    peaks = [0]
    with contextlib.suppress(psutil.Error, OSError):
        for each in (process, *process.children(recursive=True)):
            found = re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{each.pid}/status").read_text())
            peaks.append(int(found[1]) * 1024 if found else 0)
    return max(peaks)


def run(*command: object, **environment: str) -> Run:
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as errors:
        started, peak = time.perf_counter(), 0
        words = [str(word) for word in command]
        process = psutil.Popen(words, stdout=out, stderr=errors, env=os.environ | environment)
        looked = started
        while process.poll() is None:
            time.sleep(0.01)
            if time.perf_counter() - looked > 0.25:
                peak, looked = max(peak, _peak(process)), time.perf_counter()
        seconds = time.perf_counter() - started
        out.seek(0)
        errors.seek(0)
        last, text = ["", *out.read().splitlines()][-1], errors.read()
    if process.returncode:
        sys.exit(f"{' '.join(words)} failed:\n{text[-3000:]}")
    return Run(seconds, peak, json.loads(last) if last.startswith("{") else {}, text)
