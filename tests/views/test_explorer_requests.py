"""What the explorer's own server refuses, and what it sends."""

import gzip
import io
import re
import urllib.error
import urllib.request
from html import unescape
from urllib.parse import urlsplit

import psutil
import pytest
from werkzeug.datastructures import FileStorage
from werkzeug.test import encode_multipart

import crystalkin
from crystalkin.crystal.errors import CrystalkinError, DatabaseError
from crystalkin.readers import scan
from crystalkin.views.explorer import capacity, serve
from crystalkin.views.explorer.application import application
from crystalkin.views.web.pages import address
from tests.views.sample_entries import CRTAO4, EXAMPLES, WUSTITE


@pytest.fixture
def get(explorer):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def send(path, headers=(), data=None, **parameters):
        request = urllib.request.Request(explorer + address(path, **parameters), data, dict(headers))
        try:
            response = opener.open(request)
        except urllib.error.HTTPError as refusal:
            response = refusal
        with response:
            response.text = unescape(response.read().decode(errors="replace"))
        return response

    return send


@pytest.fixture
def upload(get):
    def send(name, content, headers=()):
        boundary, body = encode_multipart({"file": FileStorage(io.BytesIO(content), name)})
        return get(
            "/upload", {"Content-Type": f"multipart/form-data; boundary={boundary}", **dict(headers)}, body
        )

    return send


def test_it_listens_on_loopback_alone(explorer):
    port = urlsplit(explorer).port
    sockets = [each for child in psutil.Process().children() for each in child.net_connections()]
    assert {each.laddr.ip for each in sockets if each.laddr.port == port} == {"127.0.0.1"}


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "example.org"},
        {"Host": "127.0.0.1.example.org"},
        {"Host": "localhost:80@example.org"},
        {"Host": "example.org", "X-Forwarded-Host": "localhost"},
        {"Origin": "http://example.org"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Dest": "iframe"},
    ],
)
def test_other_hosts_and_origins_are_refused(get, upload, headers):
    for response in (get("/", headers), get("/static/page.css", headers), upload("a.cif", b"", headers)):
        assert response.status == 403
        assert "Dataset" not in response.text


def test_a_link_from_elsewhere_and_a_tunnel_work(get):
    assert get("/", {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}).status == 200
    assert get("/", {"Host": "localhost:9000", "Origin": "http://localhost:9000"}).status == 200


@pytest.mark.parametrize("path", ["/", "/absent", "/static/cells.js"])
def test_every_response_has_the_strict_policy(get, path):
    policy = get(path).headers["Content-Security-Policy"]
    assert policy.startswith("default-src 'none'") and "unsafe" not in policy and "*" not in policy


def test_a_request_never_names_a_file_on_the_server(get, upload):
    path = str(EXAMPLES / "TaCr2O6.cif")
    assert {get(page, key=path).status for page in ("/phase", "/phase/cif", "/phase/tree.svg")} == {404}
    assert "No structure was found" in get("/search", q=path).text
    assert upload(path, path.encode()).status == 400
    assert get("/static/../pages.py").status == 404


def test_uploads_past_a_limit_are_refused_with_the_limit(upload):
    large = upload("a.cif", b"#" * (capacity.UPLOAD_BYTES + 2**17))
    assert large.status == 413 and "up to 8 MiB" in large.text
    blocks = "".join(WUSTITE.replace("data_made", f"data_{n}") for n in range(capacity.UPLOAD_STRUCTURES + 1))
    assert "at most 100 structures" in upload("a.cif", blocks.encode()).text
    packed = gzip.compress(f"{WUSTITE}_note\n;\n{'x' * capacity.UNPACKED_BYTES}\n;\n".encode())
    assert "16 MiB once unpacked" in upload("a.cif.gz", packed).text


@pytest.mark.parametrize("content", [b"", b"\x00\xff" * 100, CRTAO4[:-9].encode()])
def test_a_bad_file_gets_a_message_that_names_it(upload, content):
    response = upload("broken.cif", content)
    assert response.status == 400 and "broken.cif" in response.text


def test_an_upload_keeps_its_links_and_is_not_stored(get, upload, kb):
    here = urlsplit(upload("q.cif", (EXAMPLES / "TaCr2O6.cif").read_bytes()).url).path
    assert "4e <b>Cr</b>" in get(here, parent="f_a_136_O_{Cr+Ta}").text
    assert "is not a parent" in get(here, parent="a_225_Cu").text
    assert get(here, parent="nonsense").status == 400
    assert get(here, match="99").status == 200
    assert get(f"{here}/tree.pdf").text.startswith("%PDF")
    assert get(f"{here}1").status == get("/upload/gone/0").status == 404
    assert [row.formula for row in kb.search("Cr Ta O")] == ["TaCrO4"]


@pytest.mark.parametrize("text", [CRTAO4, WUSTITE, (EXAMPLES / "Cu2GeS3-Cc.cif").read_text()], ids="abc")
def test_every_link_on_an_uploads_page_works(get, upload, text):
    """A disordered structure has parent labels that are no structure, and so can have no CIF."""
    links = set(re.findall(r'href="(/[^"#]*)', upload("q.cif", text.encode()).text))
    assert len(links) > 10
    for link in links:
        response = get(link)
        assert response.status == 200 and 'class="error"' not in response.text, link


def test_a_download_has_a_plain_name(get, kb):
    response = get("/phase/cif", key=kb.family("Cu2GeS3-Cc").nodes[0].key)
    assert response.headers["Content-Disposition"] == "attachment; filename=a_c_216_S_Cu+Ge.cif"


def test_a_query_only_reads_and_keeps_to_its_limits(get, tmp_path):
    written = get("/query", q="MATCH (s:Structure) DETACH DELETE s")
    assert written.status == 400 and "may only read" in written.text
    assert get("/query", q=f"COPY (RETURN 1) TO '{tmp_path}/out.csv'").status == 400
    assert not list(tmp_path.iterdir())
    many = get("/query", q="UNWIND range(1, $n) AS x RETURN x", **{"$n": "2000"}).text
    assert "The first 500 rows" in many and many.count("<td>") == capacity.QUERY_ROWS
    assert "at most 5,000 characters" in get("/query", q="RETURN 1" + " " * 5000 + "+ 1").text
    assert "at most 1,000 characters" in get("/search", q="Cu" * 501).text
    assert "0 rows" in get("/query", q="ancestors", **{"$entry": "123"}).text


@pytest.mark.parametrize("text", ["", "\x00", "%", "'", "{", "a_999_X", "Cu1e999", "Cu0", "\N{BOMB}"])
def test_odd_text_is_an_ordinary_request(get, text):
    assert get("/search", q=text).status == 200
    assert get("/phase", key=text).status == 404
    assert get("/query", q=text).status in (200, 400)


def test_a_missing_database_and_a_busy_port_are_errors_at_once(explorer, kb, tmp_path):
    with crystalkin.open(tmp_path / "absent.db") as absent, pytest.raises(DatabaseError):
        serve(absent, 0, pytest.fail)
    with pytest.raises(CrystalkinError, match="cannot listen on port"):
        serve(kb, urlsplit(explorer).port, pytest.fail)


def test_an_entry_whose_parents_include_no_supergroup_has_its_page(shared, tmp_path):
    """Graphite in P6_3mc has the framework of an entry in Fmmm, and neither group holds the other."""
    ids = "amcsd-0013978", "amcsd-0000049", "amcsd-0011247"
    records = [record for record in scan(shared / "data" / "amcsd.csv.gz") if record.id in ids]
    with crystalkin.open(tmp_path / "carbon.db", jobs=1) as kb:
        kb.ingest(records, "carbon", "experimental")
        client = application(kb, kb.workers, kb).test_client()
        descents = kb.phase(kb.get(ids[0]).row.phase).descents
        assert len(descents) > 1 and descents[-1].subgroup_index is None
        for descent in descents:
            page = client.get(address("/entry", id=ids[0], parent=descent.parent_key))
            assert page.status_code == 200 and 'id="advice"' in page.text
