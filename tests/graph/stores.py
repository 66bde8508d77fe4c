"""A real Neo4j server on loopback, and a graph's whole contents in a form that compares."""

import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

import ladybug
import neo4j
import pytest

from crystalkin.schema.graph import EDGES, NODES

ROOT = Path(__file__).resolve().parents[2]
SCRIPT = ROOT / "docker" / "neo4j-local.sh"


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def require_java():
    if not (shutil.which("java") and shutil.which("mvn")):
        pytest.skip("a Neo4j server needs Java and Maven")


@contextmanager
def neo4j_server(home, **environment):
    require_java()
    port = free_port()
    home.mkdir(exist_ok=True)
    with (home / "output.txt").open("w") as log:
        server = subprocess.Popen(
            [SCRIPT, home, str(port)], stdout=log, stderr=log, env=os.environ | environment
        )
    try:
        deadline = time.monotonic() + 900  # the first start downloads the server
        events = home / "logs" / "neo4j.log"
        while not (events.exists() and "Started." in events.read_text()):
            assert server.poll() is None and time.monotonic() < deadline, (home / "output.txt").read_text()
            time.sleep(0.2)
        yield f"bolt://127.0.0.1:{port}"
    finally:
        server.kill()
        server.wait()


def run_on_server(address, query):
    with neo4j.GraphDatabase.driver(address) as driver:
        return [record.data() for record in driver.execute_query(query).records]


def run_anywhere(location, query):
    """Behind crystalkin's back, on either store."""
    if "://" in str(location):
        return run_on_server(location, query)
    with ladybug.Database(location, buffer_pool_size=64 << 20) as database:
        return list(ladybug.Connection(database).execute(query).rows_as_dict())


def contents(kb):
    """Every node and edge, by scans that share nothing with the look-ups of the product."""
    tables = {}
    for name, table in (NODES | EDGES).items():
        columns = [f"x.{each} AS {each}" for each in table.properties]
        pattern = f"(x:{name})"
        if table.ends:
            start, end = table.ends
            pattern = f"(a:{start})-[x:{name}]->(b:{end})"
            columns += [f"a.{NODES[start].key} AS from_key", f"b.{NODES[end].key} AS to_key"]
        tables[name] = sorted(
            kb.cypher(f"MATCH {pattern} RETURN {', '.join(columns)}", seconds=600), key=repr
        )
    return tables
