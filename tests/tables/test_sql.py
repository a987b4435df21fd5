import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from datetime import UTC, date, datetime
from pathlib import Path

import psycopg
import pytest

from colonnade.api.offers import offer
from colonnade.errors import InputError
from colonnade.party.home import Home
from colonnade.party.identity import create_identity
from colonnade.party.policy import load_policy
from colonnade.tables.ids import read_ids
from colonnade.tables.sql import Query, read_query

PASSWORD = "p@ss/w:rd%41"
VARIABLE = "WAREHOUSE_PASSWORD"


def find_postgres():
    if found := shutil.which("initdb"):
        return Path(found).resolve().parent
    # Debian and Ubuntu keep the server's programs off the path.
    if found := sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb")):
        return found[-1].parent
    pytest.skip("PostgreSQL is not installed.")


@pytest.fixture(scope="module")
def server():
    """The URL of a new server, which listens only on a socket in its own folder."""
    programs = find_postgres()
    user = "nobody" if os.geteuid() == 0 else None  # PostgreSQL will not run as root.
    # Not pytest's folder, which is closed to other users and too long for a socket's name.
    with tempfile.TemporaryDirectory() as folder:

        def run(program, *arguments):
            command = [programs / program, "-D", "data", *arguments]
            subprocess.run(command, user=user, cwd=folder, check=True, stdout=subprocess.DEVNULL)

        Path(folder, "password").write_text(PASSWORD)
        for path in (folder, Path(folder, "password")) if user else ():
            shutil.chown(path, user)
        login = "--username=telco", "--pwfile=password", "--auth=scram-sha-256"
        run("initdb", *login, "--encoding=UTF8", "--no-locale", "--no-sync")
        run("pg_ctl", "start", "-w", "-l", "log", "-o", f"-k {folder} -c listen_addresses=''")
        try:
            with psycopg.connect(
                host=folder, user="telco", password=PASSWORD, dbname="postgres"
            ) as db:
                db.execute(
                    "CREATE TABLE customers AS SELECT lpad(n::text, 5, '0') AS id, n % 7 AS calls "
                    "FROM generate_series(1, 1200) n; CREATE SEQUENCE tickets"
                )
            yield f"postgresql://telco@/postgres?host={folder}"
        finally:
            run("pg_ctl", "stop", "-w", "-m", "immediate")


@pytest.fixture
def read(server, monkeypatch):
    monkeypatch.setenv(VARIABLE, PASSWORD)
    return lambda text, **more: read_query(Query(server, text, VARIABLE), party="telco", **more)


def test_columns_keep_their_types(read):
    table = read(
        "SELECT 1.500::numeric AS money, 2::bigint AS n, true AS b, 'Zoë: 5% :x' AS t, NULL AS z, "
        "date '2024-02-29' AS d, timestamptz '2024-07-01 12:00+02' AS at, time '09:30' AS clock"
    )
    noon = datetime(2024, 7, 1, 10, tzinfo=UTC)
    expected = (1.5, 2, True, "Zoë: 5% :x", None, date(2024, 2, 29), noon, "09:30:00")
    assert table.frame.row(0) == expected


@pytest.mark.parametrize(
    ("cell", "text"),
    [
        ("'007'", "007"),
        ("9007199254740993::bigint", "9007199254740993"),
        (
            "123456789012345678901234567890123456789012.00",
            "123456789012345678901234567890123456789012",
        ),
        ("'A0EEBC999C0B4EF8BB6D6BB9BD380A11'::uuid", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"),
    ],
)
def test_ids_keep_every_digit(read, cell, text):
    assert read_ids(read(f"SELECT {cell} AS id", exact=["ID"]), ["id"]).keys.to_list() == [text]


def test_a_column_may_be_blank_for_whole_batches(read, monkeypatch):
    monkeypatch.setattr("colonnade.tables.sql._BATCH_ROWS", 100)
    late = read("SELECT CASE WHEN id > '01000' THEN 0.5 END AS x FROM customers ORDER BY id;")
    assert (late.height, late.column("x").sum()) == (1200, 100)


@pytest.mark.parametrize(
    "text",
    [
        "DELETE FROM customers RETURNING id",
        "WITH gone AS (DELETE FROM customers RETURNING id) SELECT * FROM gone",
        "SELECT 1; COMMIT; DELETE FROM customers; COMMIT",
        "SELECT nextval('tickets')",
    ],
)
def test_a_query_cannot_write(read, text):
    with pytest.raises(InputError, match="it failed"):
        read(text)
    assert read("SELECT * FROM customers").height == 1200


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("SELECT * FROM custmers", '"custmers" does not exist'),
        ("SELECT id, calls AS id FROM customers", "more than one column is named 'id'"),
        ("SELECT * FROM customers WHERE false", "no rows"),
        ("SELECT date 'infinity'", "date too large"),
    ],
)
def test_a_faulty_query_is_explained(read, text, words):
    with pytest.raises(InputError, match=f"^telco, SQL query: .*{words}"):
        read(text)


def test_the_password_stays_in_the_environment(server, read, tmp_path, monkeypatch):
    create_identity(home := Home(tmp_path), "telco")
    query = "SELECT id, calls\n-- From the\n/*\n[billing]\n*/ FROM customers WHERE id LIKE '0%'"
    made = offer("c", server, to="bank", query=query, password_env=VARIABLE, home=tmp_path)
    assert (made.rows, made.columns) == (1200, ["calls"])
    assert offer("c", to="shop", refresh=60, overwrite=True, home=tmp_path).rows == 1200
    assert "p@ss" not in home.policy.read_text()

    offered = load_policy(home).tables["c"]
    assert offered.source.text == query
    versions = []
    for now in (600, 659, 660):
        with monkeypatch.context() as clock:
            clock.setattr("time.time", lambda now=now: now)
            versions.append(offered.version())
    assert versions[0] == versions[1] != versions[2]

    monkeypatch.setenv(VARIABLE, "hunter2")
    with pytest.raises(InputError, match="authentication failed") as failure:
        offered.read("telco")
    assert "hunter2" not in str(failure.value)
    monkeypatch.delenv(VARIABLE)
    with pytest.raises(InputError, match="is not set"):
        offered.read("telco")


def test_sqlite_is_read_only_and_may_mix_types(tmp_path):
    query = Query(f"sqlite:///{tmp_path}/crm.db", "SELECT * FROM t")
    with pytest.raises(InputError, match="full path"):
        read_query(query, party="telco")
    with closing(sqlite3.connect(tmp_path / "crm.db")) as db:
        db.executescript("CREATE TABLE t (id, x); INSERT INTO t VALUES ('007', 1), (8, 2.5)")
    with pytest.raises(InputError, match="readonly"):
        read_query(Query(query.url, "DROP TABLE t"), party="telco")
    assert read_query(query, party="telco", exact=["id"]).frame.rows() == [("007", 1), ("8", 2.5)]


@pytest.mark.parametrize(
    ("url", "words"), [("nosuch://x/y", "no database of the kind"), ("sqlite://x:y/z", "form")]
)
def test_a_faulty_url_is_explained(url, words):
    with pytest.raises(InputError, match=words):
        read_query(Query(url, "SELECT 1"), party="telco")
