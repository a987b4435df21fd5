"""What a server tells its operator: log events and Prometheus metrics, with no ids or values."""

import json
import logging
from datetime import UTC, datetime

import prometheus_client as prometheus

from colonnade.errors import InputError

_log = logging.getLogger("colonnade.serve")
_SECONDS = (0.1, 1, 10, 60, 300, 1800, 7200, 86_400)


class JsonLines(logging.Formatter):
    """One JSON object a line, so that no text can pose as another record."""

    def format(self, record: logging.LogRecord) -> str:
        line = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            **getattr(record, "facts", {"event": "note", "text": record.getMessage()}),
        }
        if record.exc_info:
            line["traceback"] = self.formatException(record.exc_info)
        return json.dumps(line)


def event(name: str, level: int = logging.INFO, *, trace: bool = False, **facts: object) -> None:
    known = {key: value for key, value in facts.items() if value is not None}
    _log.log(level, "%s %r", name, known, extra={"facts": {"event": name, **known}}, exc_info=trace)


class Metrics:
    """Labels are only names from the operator's own files, so callers cannot multiply them."""

    def __init__(self) -> None:
        self._registry = kept = prometheus.CollectorRegistry()
        prometheus.ProcessCollector(registry=kept)
        by = ("caller", "table", "job")
        self.running = prometheus.Gauge("colonnade_jobs_running", "Jobs now.", registry=kept)
        self.jobs = prometheus.Counter(
            "colonnade_jobs", "Jobs that have ended.", (*by, "outcome"), registry=kept
        )
        self.seconds = prometheus.Histogram(
            "colonnade_job_seconds",
            "How long jobs took.",
            ("job",),
            buckets=_SECONDS,
            registry=kept,
        )
        self.bytes = prometheus.Counter(
            "colonnade_bytes", "Traffic of ended jobs, both ways.", by, registry=kept
        )
        self.refusals = prometheus.Counter(
            "colonnade_refusals", "Refusals, by rule.", ("rule",), registry=kept
        )
        self.port: int | None = None

    def listen(self, address: str) -> None:
        host, _, port = address.rpartition(":")
        try:
            self._server, _ = prometheus.start_http_server(
                int(port), host.strip("[]") or "127.0.0.1", self._registry
            )
        except (OSError, ValueError, OverflowError):
            raise InputError(
                f"Cannot serve metrics on {address}. Give a free HOST:PORT, such as 127.0.0.1:9464."
            ) from None
        self.port = self._server.server_port

    def close(self) -> None:
        if self.port is not None:
            self._server.shutdown()
            self._server.server_close()
        self.port = None
