import shutil

import pytest
from playwright.sync_api import expect

from crystalkin import __version__
from crystalkin.views.report import save_report
from tests.views.sample_entries import CRTAO4, EXAMPLES, ODD_ID

ROWS = "#queries > tbody > tr"


@pytest.fixture(scope="module")
def scored(kb, tmp_path_factory):
    folder = tmp_path_factory.mktemp("queries")
    for name in ("TaCr2O6", "rutile", "MgB4", "CuPt"):
        shutil.copy(EXAMPLES / f"{name}.cif", folder)
    (folder / "<b>cut.cif").write_text(CRTAO4[:-9])
    found = []
    return kb.novelty(folder, name=ODD_ID, on_match=found.append), found


def column(page, number):
    return page.locator(f"{ROWS} > td:nth-child({number})").all_text_contents()


def test_the_table_sorts_filters_and_unfolds(page, scored, tmp_path):
    row, found = scored
    save_report([row], {row.name: found}, tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    assert column(page, 1) == [query.id for query in found]
    assert page.locator("figure img").evaluate("image => image.naturalWidth") > 0

    page.click("[data-column=verdict] button")
    assert column(page, 2) == ["Known", "Ordering of known", "Unexplored", "New family", "Refused"]
    page.click("[data-column=group] button")
    assert column(page, 4) == ["Pnma", "P42/mnm", "P42/mnm", "R3m", ""]
    page.click("[data-column=group] button")
    assert column(page, 4) == ["R3m", "P42/mnm", "P42/mnm", "Pnma", ""]

    for button in page.locator(f"{ROWS} button").all():
        button.click()
    expect(page.locator(".splitting")).to_contain_text("4e Cr")
    expect(page.locator(".prediction")).to_contain_text("Prediction, not a finding")
    expect(page.locator(".details", has_text="<b>cut.cif")).to_have_count(1)
    expect(page.locator(".matches", has_text=ODD_ID)).to_have_count(1)
    expect(page.locator("img")).to_have_count(1)
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    page.fill("#filter", "crtao4 TaCr2")
    assert column(page, 1) == ["TaCr2O6"]
    page.select_option("#verdict", "known")
    expect(page.locator("#shown")).to_have_text("No query fits the filter.")
    page.fill("#filter", "")
    page.select_option("#set", ODD_ID)
    assert column(page, 6) == [ODD_ID]


def test_ten_thousand_queries_are_all_reached_through_one_page_of_rows(page, scored, tmp_path):
    row, found = scored
    many = [found[n % len(found)].model_copy(update={"id": f"q{n}"}) for n in range(10_000)]
    save_report([row], {row.name: many}, tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    expect(page.locator(ROWS)).to_have_count(100)
    page.click("[data-column=id]")
    page.click("[data-column=id]")
    page.click("#next")
    assert column(page, 1)[:2] == ["q9899", "q9898"]
    expect(page.locator("#shown")).to_have_text("101 to 200 of 10,000")


def test_matches_by_labels_alone_are_marked(kb, tmp_path):
    found = []
    row = kb.novelty(EXAMPLES / "TaCr2O6.cif", rule="paper", on_match=found.append)
    save_report([row], {row.name: found}, tmp_path / "report.html")
    assert "by labels only" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_it_counts_as_the_command_does_names_its_basis_and_fits_the_screen(page, kb, tmp_path):
    found = []
    row = kb.novelty({"ordered": EXAMPLES / "rutile.cif", "mixed": CRTAO4}, name="set", on_match=found.append)
    other = row.model_copy(update={"name": "a second set with a long name"})
    save_report([row, other], {row.name: found, other.name: found}, tmp_path / "report.html")
    page.goto((tmp_path / "report.html").as_uri())
    assert row.known == 1 and [query.verdict for query in found] == ["known", "known"]
    expect(page.locator("#verdicts tr:has(.known) .number").first).to_have_text("1 and 1 disordered")
    expect(page.locator(".basis")).to_contain_text(
        f"against made by the geometry rule, with crystalkin {__version__}"
    )
    right = "all => Math.max(...all.map(each => each.getBoundingClientRect().right))"
    assert (
        page.eval_on_selector_all("figure img, #scores td, #verdicts td", right)
        <= page.viewport_size["width"]
    )
    shown, natural = page.locator("figure img").evaluate("image => [image.width, image.naturalWidth]")
    assert shown > 0.9 * natural  # So its lettering can be read.
