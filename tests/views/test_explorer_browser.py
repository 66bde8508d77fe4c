"""The explorer in headless Chromium. The `page` fixture watches for console errors and outside requests."""

from playwright.sync_api import expect

import crystalkin
from tests.views.sample_entries import CITATION, CRTAO4, EXAMPLES, ODD_DATASET, ODD_ID

expect.set_options(timeout=30_000)


def search(page, text):
    page.fill("header input", text)
    with page.expect_navigation():
        page.press("header input", "Enter")


def follow(page, selector):
    with page.expect_navigation():
        page.locator(selector).first.click()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def downloaded(page, selector):
    with page.expect_download() as download:
        page.click(selector)
    return download.value.path().read_text()


def test_search_then_walk_the_tree_and_come_back(page, explorer):
    page.goto(explorer)
    for text in ("Cu2GeS3", "S Ge Cu", "a_c_216_S_{Ge+Cu}"):
        search(page, text)
        assert sorted(page.locator("#results .id a").all_text_contents()) == ["Cu2GeS3-Cc", "Cu2GeS3-Imm2"]
    follow(page, "text=Cu2GeS3-Imm2")
    child = page.url
    expect(page.locator("h1")).to_have_text("Cu2GeS3 in Imm2")
    expect(page.locator("section .facts")).to_contain_text("general 18")
    expect(page.locator(".splitting tr", has_text="Cu+Ge")).to_contain_text("4c Cu 67%")
    assert crystalkin.label(downloaded(page, "#parent-cif")).label == "a_c_216_S_{Cu+Ge}"

    follow(page, "#tree .phase.disordered")
    expect(page.locator("#tree .query")).to_contain_text("a_c_216_S_{Cu+Ge}")
    follow(page, "#tree .step:has-text('general 72') rect")
    expect(page.locator("h1")).to_have_text("The phase of Cu2GeS3 in Cc")
    page.go_back()
    page.go_back()
    assert page.url == child
    expect(page.locator("#tree .query")).to_contain_text("Cu2GeS3-Imm2")


def test_both_cells_turn_together_and_a_site_tells_its_occupancies(page, explorer):
    page.goto(explorer)
    with page.expect_navigation():
        page.set_input_files("[name=file]", EXAMPLES / "TaCr2O6.cif")
    expect(page.locator("#verdict")).to_contain_text("Ordering of known")
    expect(page.locator("section .facts")).to_contain_text("k3")
    expect(page.locator("main")).to_contain_text(CITATION)

    def pictures():
        return page.eval_on_selector_all("canvas", "all => all.map(canvas => canvas.toDataURL())")

    before = pictures()
    page.locator("canvas").first.hover()
    page.mouse.down()
    page.locator("canvas").first.hover(position={"x": 20, "y": 40})
    page.mouse.up()
    assert len(before) == 2 and not set(before) & set(pictures())
    page.click("[data-axis='2']")
    page.locator("canvas").first.hover()  # Along c, a cation lies at the centre of rutile's cell.
    expect(page.locator("#site")).to_have_text("Site 2a: Cr 0.5, Ta 0.5")

    follow(page, "#tree .phase.disordered")
    expect(page.locator("#entries")).to_contain_text("CrTaO4")


def test_a_dropped_file_gets_its_verdict_and_a_parent_marked_as_a_prediction(page, explorer):
    page.goto(explorer)
    drop = """([name, text]) => {
        const dataTransfer = new DataTransfer();
        dataTransfer.items.add(new File([text], name));
        document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
    }"""
    page.evaluate(drop, ["large.cif", "#" * (8 * 2**20 + 1)])
    expect(page.locator("#progress")).to_contain_text("large.cif is over 8 MiB")
    with page.expect_navigation():
        page.evaluate(drop, ["<img src=x>.cif", (EXAMPLES / "CuPt.cif").read_text()])
    expect(page.locator("#verdict")).to_contain_text("New family")
    expect(page.locator("main")).to_contain_text("<img src=x>.cif")
    expect(page.locator(".prediction")).to_contain_text("Prediction, not a finding")
    expect(page.locator("canvas")).to_have_count(2)
    assert crystalkin.label(downloaded(page, ".prediction [download]")).label == "a_225_{Cu+Pt}"


def test_a_file_of_several_structures_lists_each(page, explorer):
    page.goto(explorer)
    text = (EXAMPLES / "MgB4.cif").read_text() + CRTAO4[:-9]
    page.select_option("[name=against]", ODD_DATASET)
    with page.expect_navigation():
        page.set_input_files(
            "[name=file]", {"name": "two.cif", "mimeType": "text/plain", "buffer": text.encode()}
        )
    expect(page.locator(".verdict")).to_have_text(["Known", "Refused"])
    follow(page, "#results .id a")
    expect(page.locator(".matches")).to_contain_text(ODD_DATASET)


def test_queries_run_by_name_and_as_typed(page, explorer):
    page.goto(explorer)
    follow(page, "nav >> text=Query")
    follow(page, "#library >> text=ancestors")
    page.fill("[name='$entry']", "Cu2GeS3-Cc")
    follow(page, "button:text('Run')")
    expect(page.locator("#results")).to_contain_text("a_c_216_S_{Cu+Ge}")

    page.fill(
        "textarea", "MATCH (s:Structure) WHERE s.formula = 'TiO2' RETURN s.id AS id, '</textarea>' AS `<b>`"
    )
    follow(page, "button:text('Run')")
    assert page.locator("#results th, #results td").all_inner_texts() == ["id", "<b>", ODD_ID, "</textarea>"]
    follow(page, "#results a")
    expect(page.locator("h1 + p b")).to_have_text(ODD_ID)
    expect(page.locator("img")).to_have_count(0)
