import pytest

from crystalkin.knowledge_base import KnowledgeBase
from crystalkin.parallel.workers import Workers
from tests.graph.crystals import MADE, PREDICTED
from tests.graph.stores import contents, neo4j_server, run_on_server


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    with neo4j_server(tmp_path_factory.mktemp("neo4j")) as address:
        yield address


@pytest.fixture
def empty_server(server, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("NEO4J_PASSWORD", raising=False)
    run_on_server(server, "MATCH (n) DETACH DELETE n")
    return server


@pytest.fixture(params=["embedded", "neo4j"])
def location(request, tmp_path):
    """An empty database of each kind."""
    return tmp_path / "test.db" if request.param == "embedded" else request.getfixturevalue("empty_server")


class KeptWorkers(Workers):
    """Outlives each knowledge base, to save the tests the start of new processes."""

    def close(self):
        pass


@pytest.fixture(scope="session")
def open_kb():
    workers = KeptWorkers(2)

    def open_kb(location, **options):
        kb = KnowledgeBase(location, **options)
        kb.workers = workers
        return kb

    yield open_kb
    Workers.close(workers)


@pytest.fixture
def empty(location, open_kb):
    with open_kb(location) as kb:
        yield kb


def fill(kb):
    kb.ingest(MADE, "made", "experimental")
    kb.ingest(PREDICTED, "predicted", "computed")
    return kb


@pytest.fixture(scope="session")
def original(tmp_path_factory, open_kb):
    """An embedded database of the test crystals. Tests only read it."""
    with open_kb(tmp_path_factory.mktemp("original") / "original.db") as kb:
        yield fill(kb)


@pytest.fixture(scope="session")
def clean_graph(original):
    return contents(original)


@pytest.fixture(params=["embedded", "neo4j"])
def kb(request, original, open_kb):
    """The test crystals in each store, for tests that only read."""
    if request.param == "embedded":
        yield original
    else:
        with open_kb(request.getfixturevalue("empty_server")) as kb:
            yield fill(kb)
