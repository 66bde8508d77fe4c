"""On loopback only: the reference server of optimade-python-tools, and scripted ones that misbehave."""

import json
import os
import socket
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit
from urllib.request import urlopen

import pytest

from crystalkin.crystal.errors import SourceError
from crystalkin.readers import ReadOptions, scan
from crystalkin.readers.coverage import Coverage
from crystalkin.readers.provenance import EntrySelection
from crystalkin.readers.remote import client
from tests.readers.samples import OPTIMADE, outcomes, write

pytestmark = pytest.mark.usefixtures("waits")


@pytest.fixture
def serve():
    """Starts a server whose `answer(path, query)` gives a body, or a status with headers and a body."""
    servers = []

    def start(answer):
        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                self.server.requests.append(query := dict(parse_qsl(url.query)))
                reply = answer(url.path, query)
                status, headers, body = reply if isinstance(reply, tuple) else (200, {}, reply)
                data = (body if isinstance(body, str) else json.dumps(body)).encode()
                self.send_response(status)
                for name, value in {"Content-Length": len(data), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(data)

            def log_message(self, *_):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


def page(number, link=None, **meta):
    data = [{"type": "structures", "id": f"s{number}", "attributes": OPTIMADE}]
    return {"data": data, "links": {"next": link}, "meta": {"more_data_available": bool(link), **meta}}


def ids(source, *systems):
    return [record.id for record in scan(source, ReadOptions(systems=frozenset(systems) or None))]


@pytest.fixture(scope="module")
def reference_server(tmp_path_factory):
    """It serves 12 caesium chlorides, 12 caesium bromides, and one Cs(Br,Cl)."""
    folder = tmp_path_factory.mktemp("optimade")
    lines = [
        {"x-optimade": {"meta": {"api_version": "1.2.0"}}},
        {"type": "info", "id": "/", "attributes": {}},
    ]
    for number, anions in enumerate([["Cl"], ["Br"]] * 12 + [["Br", "Cl"]]):
        species = [
            {"name": "Cs", "chemical_symbols": ["Cs"], "concentration": [1.0]},
            {"name": "Cl", "chemical_symbols": anions, "concentration": [1 / len(anions)] * len(anions)},
        ]
        attributes = {
            **OPTIMADE,
            "species": species,
            "elements": [*anions, "Cs"],
            "nelements": len(anions) + 1,
        }
        attributes |= {
            "nsites": 2,
            "structure_features": ["disorder"] * (len(anions) - 1),
            "last_modified": None,
        }
        lines.append({"type": "structures", "id": f"s{number}", "attributes": attributes})
    (folder / "data.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        settings = {
            "insert_test_data": False,
            "insert_from_jsonl": str(folder / "data.jsonl"),
            "base_url": url,
        }
        settings |= {"page_limit_max": 20, "log_dir": str(folder)}
        (folder / "config.json").write_text(json.dumps(settings))
        command = [
            sys.executable,
            "-m",
            "uvicorn",
            "optimade.server.main:app",
            "--fd",
            str(listener.fileno()),
        ]
        environment = {**os.environ, "OPTIMADE_CONFIG_FILE": str(folder / "config.json")}
        process = subprocess.Popen(command, env=environment, pass_fds=[listener.fileno()], cwd=folder)
    try:
        urlopen(f"{url}/v1/info", timeout=120).close()
        yield url
    finally:
        process.terminate()
        process.wait()


def test_the_reference_server_is_paged_to_the_end(reference_server):
    assert outcomes(f"optimade:{reference_server}") == ["CsCl", "CsBr"] * 12 + ["CsBr0.5Cl0.5"]


def test_the_reference_server_filters_by_system_and_by_the_users_filter(reference_server):
    assert ids(f"{reference_server}/v1", "Cs-Br") == [f"s{number}" for number in range(1, 24, 2)]
    many = [f"{element}-O" for element in ["Ag", "Al", "As", "Au", "B", "Ba", "Be", "Bi", "C", "Ca", "Cd"]]
    filtered = f'{reference_server}/v1/structures?filter=id="s0" OR id="s1" OR id="s24"'
    assert ids(filtered, "Cl-Cs", *many) == ["s0"]


def test_the_reference_servers_complaint_is_passed_on(reference_server):
    with pytest.raises(SourceError, match=r"HTTP 400 \(.*filter"):
        ids(f"{reference_server}?filter=elements HAS")


def test_retries_back_off_and_obey_the_server(serve, waits):
    cut = (200, {"Content-Length": 9999}, "{")
    script = [
        (503, {}, ""),
        cut,
        (429, {"Retry-After": 30}, ""),
        page(1, {"href": "?p=2"}, request_delay=50),
        page(2),
    ]
    assert ids(serve(lambda *_: script.pop(0)).url) == ["s1", "s2"]
    assert waits == [1, 2, 30, 50]


def test_a_run_resumes_from_the_cache_until_it_is_old(serve, monkeypatch):
    second = (500, {}, "")
    server = serve(lambda _, query: second if "p" in query else page(1, "?p=2"))
    with pytest.raises(SourceError, match=r"failed 6 times \(HTTP 500\); run again"):
        ids(server.url)
    second = page(2)
    server.requests.clear()
    assert ids(server.url) == ids(server.url) == ["s1", "s2"]
    assert server.requests == [{"p": "2"}]
    monkeypatch.setattr(client, "CACHE_DAYS", 0)
    assert (ids(server.url), len(server.requests)) == (["s1", "s2"], 3)


def test_an_expired_cursor_is_not_kept(serve):
    script = [page(1, "?cursor=old"), (410, {}, ""), page(1, "?cursor=new"), page(2)]
    server = serve(lambda *_: script.pop(0))
    with pytest.raises(SourceError, match="HTTP 410"):
        ids(server.url)
    assert ids(server.url) == ["s1", "s2"]


def test_a_silent_server_times_out(monkeypatch):
    monkeypatch.setattr(client, "ORDINARY", client.ORDINARY._replace(silence=0.05))
    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.raises(SourceError, match="timed out"):
        ids(f"http://127.0.0.1:{listener.getsockname()[1]}")


@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        ("<html>Down for maintenance</html>", "not an OPTIMADE list"),
        ({"data": [3]}, "not an OPTIMADE list"),
        (page(1, "?again"), "same page again"),
        (page(1, more_data_available=True), "no link"),
        (" " * 2**21, "over the limit"),
    ],
    ids=range(5),
)
def test_a_wrong_answer_is_an_error_and_is_not_cached(serve, monkeypatch, answer, cause):
    monkeypatch.setattr(client, "ORDINARY", client.ORDINARY._replace(size=2**20))
    server = serve(lambda *_: answer)
    with pytest.raises(SourceError, match=cause):
        ids(server.url)
    answer = page(1)
    assert ids(server.url) == ["s1"]


def test_links_and_redirects_lead_nowhere_else(serve, tmp_path):
    other = serve(lambda *_: page(2))
    local = tmp_path / "page.json"
    local.write_text(json.dumps(page(2)))
    for answer in (page(1, other.url), page(1, local.as_uri()), (302, {"Location": other.url}, "")):
        with pytest.raises(SourceError, match="points elsewhere"):
            ids(serve(lambda *_, answer=answer: answer).url)
    assert other.requests == []
    moved = serve(lambda path, _: page(1) if path == "/new" else (307, {"Location": "/new"}, ""))
    assert ids(moved.url) == ["s1"]


def test_https_is_never_left_for_http():
    origin = "https://127.0.0.1/v1/structures"
    assert client.Client(origin).follow(origin, "http://127.0.0.1/v1/structures?p=2") == f"{origin}?p=2"


def test_bad_addresses_and_systems_are_refused_before_any_request(serve):
    server = serve(lambda *_: page(1))
    for source, systems, cause in [
        ("optimade:provider", [], "http:// or https://"),
        (server.url.replace("//", "//me:secret@"), [], "without a user or password"),
        (server.url, ['Cs" OR id="1'], "not a chemical system"),
    ]:
        with pytest.raises(SourceError, match=cause):
            ids(source, *systems)
    assert server.requests == []


def oqmd_page(number, total):
    """OQMD says that there is more on every page that has another before or after it."""
    link = f"?page_offset={number + 1}" if number + 1 < total else None
    return page(number, link, more_data_available=True, data_returned=1, data_available=total)


def test_oqmds_last_page_ends_the_list(serve):
    server = serve(lambda _, query: oqmd_page(int(query.get("page_offset", 0)), 3))
    assert ids(server.url) == ["s0", "s1", "s2"]


@pytest.mark.parametrize("counts", [{"data_returned": 5}, {"data_returned": 1, "data_available": 5}])
def test_a_list_that_stops_short_of_its_own_count_is_an_error(serve, counts):
    last = page(2, more_data_available=True, **counts)
    with pytest.raises(SourceError, match="no link"):
        ids(serve(lambda _, query: last if "p" in query else page(1, "?p=2")).url)


@pytest.mark.parametrize(("version", "formula"), [("1.2.0", "CsCl"), ("1.3.0", "CsCl3")])
def test_a_server_of_version_1_3_is_asked_what_its_sites_span(serve, version, formula):
    attributes = OPTIMADE | {
        "cartesian_site_positions": [[0, 0, 0], [2.06, 0, 0]],
        "site_coordinate_span": "asymmetric_unit",
        "space_group_symmetry_operations_xyz": ["x,y,z", "y,z,x", "z,x,y"],
    }

    def answer(_, query):
        asked = {key: attributes.get(key) for key in query["response_fields"].split(",")}
        body = {"data": [{"id": "a", "attributes": asked}], "meta": {"api_version": version}}
        return 200, {}, json.dumps(body)

    assert outcomes(serve(answer).url) == [formula]


def test_a_system_brings_its_smaller_ones(reference_server):
    assert len(ids(reference_server, "Br-Cl-Cs")) == 25
    assert ids(reference_server, "Cs-Br-Li-Na-K-Rb-F-I") == [f"s{number}" for number in range(1, 24, 2)]


def test_a_system_with_no_entry_is_an_answer(reference_server):
    selection = EntrySelection()
    assert not list(scan(reference_server, ReadOptions(systems=frozenset({"K-Ar"}))).references(selection))
    assert selection.coverage == Coverage(systems=frozenset({"Ar-K"}))


def test_a_refresh_asks_again_but_resumes_what_was_cut_short(serve):
    second = (500, {}, "")
    server = serve(lambda _, query: second if "p" in query else page(1, "?p=2"))

    def refreshed():
        server.requests.clear()
        return [record.id for record in scan(server.url).references(EntrySelection(refresh=True))]

    with pytest.raises(SourceError, match="HTTP 500"):
        refreshed()
    second = page(2)
    assert (refreshed(), len(server.requests)) == (["s1", "s2"], 1)
    second = page(3)
    assert (refreshed(), len(server.requests)) == (["s1", "s3"], 2)


def test_a_cache_that_cannot_be_used_only_costs_requests(serve, tmp_path):
    write(tmp_path, "remote/answers.sqlite", "not a database" * 100)
    server = serve(lambda *_: page(1))
    assert (ids(server.url), ids(server.url), len(server.requests)) == (["s1"], ["s1"], 2)
