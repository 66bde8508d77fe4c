"""A remote source is asked only for the chemical systems in question."""

import json
import os
import re
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from urllib.parse import parse_qs, urlsplit

import pytest

from benchmarks.cod import ingest, is_taken, made_up_cod
from tests.readers.cod_server import CodEntry, running_cod
from tests.readers.samples import OPTIMADE


@pytest.fixture
def provider():
    """An OPTIMADE provider that answers anything with CsCl, and notes the elements of each filter."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            for text in parse_qs(urlsplit(self.path).query).get("filter", []):
                asked.extend(re.findall(r'"(\w+)"', text))
            page = {"data": [{"type": "structures", "id": "s1", "attributes": OPTIMADE}], "meta": {}}
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps(page).encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"optimade:http://127.0.0.1:{server.server_port}", asked
        server.shutdown()


@pytest.mark.parametrize(
    "command",
    [
        "match MgB4.cif --reference {}",
        "ingest {} --dataset d --kind computed --systems-of MgB4.cif",
        "ingest {} --dataset d --kind computed --system mg,b",
    ],
)
def test_only_the_queries_systems_are_fetched(cli, provider, examples, tmp_path, command):
    address, asked = provider
    environment = os.environ | {"CRYSTALKIN_CACHE": str(tmp_path), "no_proxy": "*"}
    cli(*command.format(address).split(), "--db", tmp_path / "new.db", cwd=examples, env=environment)
    assert set(asked) == {"B", "Mg"}


def test_cod_is_ingested_through_a_rate_limit_and_a_kill_and_then_updated(tmp_path):
    """The kill comes while the second archive is refused."""
    with running_cod(made_up_cod(inorganic=320, rows=3000)) as server:
        server.interfere = lambda _: len(server.requests) in (1, 5) and (429, {"Retry-After": 1}, b"")
        ingest(server, tmp_path, "--jobs", "1", kill_when=lambda: len(server.requests) == 5)
        server.interfere = lambda _: None
        resumed = ingest(server, tmp_path, "--jobs", "1")
        assert (resumed["requests"], resumed["cifs"], resumed["added"]) == ({"zip": 1}, 20, 320)
        assert sum(resumed["excluded"].values()) == 3000 - 320

        revised, retracted = [code for code, entry in server.entries.items() if is_taken(entry)][:2]
        server.entries[revised] = CodEntry("Br Cs", revision=2)
        server.entries[retracted] = CodEntry("Cl Cs", revision=2, status="retracted")
        updated = ingest(server, tmp_path, "--jobs", "1")
        assert server.sent == [revised]
        assert [updated[count] for count in ("added", "replaced", "removed", "unchanged")] == [0, 1, 1, 318]
