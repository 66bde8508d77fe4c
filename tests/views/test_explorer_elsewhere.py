"""The main pages in Firefox, and from a Neo4j server."""

import shutil

import pytest
from playwright.sync_api import expect

from crystalkin.views.report import save_report
from tests.graph.stores import neo4j_server
from tests.views.conftest import serving
from tests.views.firefox import running_firefox, until
from tests.views.sample_entries import EXAMPLES
from tests.views.test_explorer_browser import follow, search

FITS = "document.documentElement.scrollWidth <= innerWidth"


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    if not program:
        pytest.skip("no Firefox is on PATH")
    with running_firefox(program, tmp_path_factory.mktemp("firefox")) as running:
        yield running


@pytest.mark.parametrize("width", [1366, 390], ids=["laptop", "phone"])
def test_in_firefox(firefox, explorer, kb, width, tmp_path):
    firefox.resize(width)
    firefox.goto(f"{explorer}/search?q=Cu2GeS3-Imm2")
    assert firefox.evaluate(FITS)
    firefox.follow("#results .id a")
    assert firefox.text("h1") == "Cu2GeS3 in Imm2" and "t3" in firefox.text("#chain")
    painted = (
        "document.querySelector('canvas').getContext('2d').getImageData(0, 0, 400, 400).data.some(Boolean)"
    )
    assert firefox.evaluate(painted) and firefox.evaluate(FITS)
    firefox.click("#diffraction [open] img")
    until(lambda: firefox.evaluate("document.querySelector('#diffraction [open] img').naturalWidth"))
    firefox.follow("#tree .phase.disordered")
    assert "inferred" in firefox.text("h1 + p")
    firefox.follow("#tree .step rect")
    assert firefox.text("#step").startswith("From its parent")

    firefox.follow("#type a")
    assert "type" in firefox.text("h1") and firefox.evaluate(FITS)

    firefox.goto(explorer)
    firefox.upload("[name=file]", EXAMPLES / "TaCr2O6.cif")
    assert "Ordering of known" in firefox.text("#verdict") and firefox.evaluate(FITS)
    firefox.goto(f"{explorer}/query?q=ancestors&$entry=auricupride")
    firefox.follow("#results a[href*=gold-copper]")
    assert firefox.text("h1 + p b") == "gold-copper"

    found = []
    row = kb.novelty(EXAMPLES / "TaCr2O6.cif", on_match=found.append)
    save_report([row], {row.name: found}, tmp_path / "report.html")
    firefox.goto((tmp_path / "report.html").as_uri())
    firefox.click("#queries td button")
    assert "CrTaO4" in firefox.text(".details") and firefox.evaluate(FITS)
    assert not firefox.errors


@pytest.fixture(scope="module")
def on_neo4j(kb, tmp_path_factory):
    folder = tmp_path_factory.mktemp("explorer-neo4j")
    with pytest.MonkeyPatch.context() as patch, neo4j_server(folder / "home") as address:
        patch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
        patch.delenv("NEO4J_PASSWORD", raising=False)
        kb.copy_to(address)
        with serving(address) as explorer:
            yield explorer


def test_on_neo4j(page, on_neo4j):
    page.goto(on_neo4j)
    expect(page.locator("main")).to_contain_text("bolt://")
    for text, first in (("wüstite", "wustite"), ("TEST 789", "test-0000789"), ("hercyn", "test-0000788")):
        search(page, text)
        expect(page.locator("#results .id a").first).to_have_text(first)
    follow(page, "text=test-0000789")
    expect(page.locator("h1")).to_contain_text("Hercynite, Mg0.25")
    page.goto(f"{on_neo4j}/query?q=ancestors&$entry=auricupride")
    follow(page, "#results a:text-is('gold-copper')")
    follow(page, "#type a")
    expect(page.locator("#entries")).to_contain_text("gold-copper")
    page.go_back()
    follow(page, "#tree .step rect")
    expect(page.locator("#chain")).to_contain_text("k4")
    page.goto(on_neo4j)
    with page.expect_navigation():
        page.set_input_files("[name=file]", EXAMPLES / "TaCr2O6.cif")
    expect(page.locator("#advice")).to_contain_text("Laboratory X-rays can")
