"""What a new user tries in the explorer, in Chromium at the widths of a laptop and a phone."""

import io
import urllib.request
import zipfile
from concurrent.futures import ThreadPoolExecutor

from playwright.sync_api import expect

import crystalkin
from crystalkin.views.web.pages import address
from tests.views.sample_entries import CRTAO4, EXAMPLES, HERCYNITES, ODD_DATASET
from tests.views.test_explorer_browser import downloaded, follow, search


def upload(page, explorer, name, content, against=None):
    page.goto(explorer)
    if against:
        page.select_option("[name=against]", against)
    with page.expect_navigation():
        page.set_input_files("[name=file]", {"name": name, "mimeType": "text/plain", "buffer": content})


def test_each_entry_of_a_phase_has_its_own_heading_cell_and_cif(page, explorer, kb):
    rows = [kb.get(id).row for id in HERCYNITES]
    assert rows[0].phase == rows[1].phase and rows[0].formula != rows[1].formula
    page.goto(explorer)
    for row, edge in zip(rows, ("8.1000 Å", "8.1400 Å"), strict=True):
        search(page, "hercynite")
        follow(page, f"text={row.id}")
        expect(page.locator("h1")).to_have_text(f"Hercynite, {row.formula} in Fd3m")
        expect(page.locator("#cell")).to_contain_text(edge)
        expect(page.locator(".cell figcaption")).to_contain_text(row.formula)
        expect(page.locator("#citation a")).to_have_attribute("href", "https://doi.org/10.1000/spinel")
        assert crystalkin.label(downloaded(page, "#cif")).formula == row.formula

        upload(page, explorer, "mine.cif", HERCYNITES[row.id].encode())
        expect(page.locator("#parent-cif")).to_have_text(f"Download the CIF of {row.id}")
        assert crystalkin.label(downloaded(page, "#parent-cif")).formula == row.formula
    follow(page, "#tree .query")
    shown = kb.get(page.locator("#shown a").first.inner_text()).row
    expect(page.locator("h1")).to_contain_text(shown.formula)


def test_search_takes_what_users_type_and_has_pages(page, explorer):
    page.goto(explorer)
    for text, ids in [
        ("TEST 0000789", ["test-0000789"]),
        ("test 789", ["test-0000789"]),
        ("wüstite", ["wustite"]),
        ("(Mg,Fe)Al2O4", list(HERCYNITES)),
        ("cu2ges3", ["Cu2GeS3-Cc", "Cu2GeS3-Imm2"]),
    ]:
        search(page, text)
        expect(page.locator("#results .id a")).to_have_text(ids)
    search(page, "w")
    expect(page.locator("#total")).to_contain_text("1 to 100 of 103 structures")
    follow(page, "[rel=next]")
    expect(page.locator("#results .id a")).to_have_text([f"tungsten-{n}" for n in (100, 101, 102)])
    expect(page.locator("[rel=next]")).to_have_count(0)


def test_named_queries_say_why_there_are_no_rows_and_link_those_there_are(page, explorer):
    for name, parameter, value, reason in [
        ("subfamilies", "system", "Si-O", "No structure has just the elements O-Si."),
        ("polymorphs", "formula", "CrTaO4", "No two ordered phases of one formula"),
        ("ancestors", "entry", "test 789", "did you mean test-0000789?"),
    ]:
        page.goto(explorer + address("/query", q=name, **{f"${parameter}": value}) + "#answer")
        expect(page.locator("#reason")).to_contain_text(reason)
        expect(page.locator("#reason")).to_be_in_viewport()
    page.goto(explorer + address("/query", q="subfamilies", **{"$system": "S-Cu-Ge"}))
    follow(page, "#results a:text-is('Cu2GeS3-Cc')")
    expect(page.locator("h1")).to_have_text("Cu2GeS3 in Cc")
    page.go_back()
    follow(page, "#results a[href*='Cu-Ge-S']")
    expect(page.locator("h1")).to_contain_text("The phase of")


def test_a_querys_error_is_on_the_screen(page, explorer):
    page.goto(explorer + address("/query", q="RETURN $x AS x"))
    page.fill("[name='$x']", '[1, "a"]')
    with page.expect_response(lambda response: response.status == 400):
        follow(page, "button:text('Run')")
    expect(page.locator(".error")).to_contain_text("one type of value")
    expect(page.locator(".error")).to_be_in_viewport(ratio=0.99)
    page.faults[:] = [fault for fault in page.faults if "status of 400" not in fault]


def test_other_pages_answer_while_a_query_runs(page, explorer):
    text = "MATCH (a:Structure), (b:Structure), (c:Structure), (d:Structure), (e:Structure), (f:Structure) "
    text += "WHERE a.id + b.id + c.id < d.id + e.id + f.id RETURN count(*) AS n"
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with ThreadPoolExecutor() as threads:
        slow = threads.submit(opener.open, explorer + address("/query", q=text))
        page.wait_for_timeout(500)
        page.goto(f"{explorer}/search?q=CrTaO4")
        assert not slow.done()
        assert b"time limit" in slow.exception().read()


def test_an_entry_with_traces_descends_as_its_host_does(page, explorer):
    page.goto(explorer + address("/entry", id="auricupride"))
    expect(page.locator("h1")).to_contain_text("Ag0.02")
    expect(page.locator("#host")).to_contain_text("Without its trace elements")
    expect(page.locator("main")).not_to_contain_text("descends from no phase")
    expect(page.locator("#parent-cif")).to_contain_text("gold-copper")
    expect(page.locator("#chain li")).to_have_text(["Fm3m", "k4 Pm3m (221)"])


def test_an_arrow_can_be_hit_beside_its_line(page, explorer, kb):
    root = address("/phase", key=kb.family("auricupride").nodes[0].key)
    for offset in (-6, 6):
        page.goto(explorer + root)
        page.locator("#tree").scroll_into_view_if_needed()
        x, y = page.locator("#tree .step path").evaluate(
            "path => [path.getPointAtLength(6).matrixTransform(path.getScreenCTM())].flatMap(p => [p.x, p.y])"
        )
        with page.expect_navigation():
            page.mouse.click(x + offset, y)
        expect(page.locator("#step")).to_be_in_viewport()


def test_every_step_has_its_patterns(page, explorer):
    page.goto(explorer + address("/entry", id="Cu2GeS3-Imm2"))
    expect(page.locator("#chain li")).to_have_count(4)
    expect(page.locator(".splitting")).to_contain_text("moves 0.")
    expect(page.locator("#advice")).to_contain_text("Neutrons are needed")
    expect(page.locator("#diffraction [open]")).to_contain_text("Neutron patterns")
    page.click("summary:text('X-ray patterns')")
    image = page.locator("#diffraction img").first
    image.scroll_into_view_if_needed()
    expect(image).to_have_js_property("naturalWidth", 1050 if page.viewport_size["width"] < 700 else 2160)
    assert image.bounding_box()["width"] <= page.viewport_size["width"]


def test_an_upload_names_what_it_was_matched_against(page, explorer):
    upload(page, explorer, "q.cif", (EXAMPLES / "TaCr2O6.cif").read_bytes(), against=ODD_DATASET)
    expect(page.locator("#verdict")).to_contain_text("Unexplored")
    basis = f"against {ODD_DATASET} by the geometry rule, with crystalkin {crystalkin.__version__}"
    expect(page.locator(".basis")).to_contain_text(basis)
    expect(page.locator("#tree")).to_contain_text("CrTaO4")
    expect(page.locator(".family")).to_contain_text("also spans made, which the verdict does not use")


def test_an_archive_is_counted_sorted_and_can_be_returned_to(page, explorer):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.write(EXAMPLES / "TaCr2O6.cif", "s10.cif")
        files.write(EXAMPLES / "rutile.cif", "s9.cif")
        files.writestr("clash.cif", CRTAO4.replace("4.642", "2.6"))
        files.writestr("broken.cif", CRTAO4[:-9])
        files.writestr("<b>notes.docx", "no structure")
    upload(page, explorer, "batch.zip", archive.getvalue())
    expect(page.locator("#passed-over")).to_have_text("Passed over 1 file with no structure: <b>notes.docx.")
    expect(page.locator("#counts a")).to_have_text(
        ["All 4", "Known 1", "Ordering of known 1", "Implausible 1", "Refused 1"]
    )
    expect(page.locator(".basis")).to_contain_text("against made")
    ids = page.locator("#results .id")
    follow(page, "th >> text=Id")
    expect(ids).to_have_text(["broken", "clash", "s9", "s10"])
    follow(page, "th >> text=Id")
    expect(ids).to_have_text(["s10", "s9", "clash", "broken"])
    follow(page, "#counts >> text=Implausible")
    follow(page, "#results .id a")
    expect(page.locator("#verdict")).to_contain_text("Implausible")
    follow(page, "[rel=next]")
    follow(page, "text=All 4 structures of batch.zip")
    expect(ids).to_have_count(4)


def test_a_structure_type_has_its_cell_members_and_step(page, explorer):
    page.goto(explorer + address("/entry", id="test-0000789"))
    follow(page, "#type a")
    expect(page.locator("h1")).to_contain_text("spinel type", ignore_case=True)
    expect(page.locator("#cell")).to_contain_text("8.1000 Å")
    expect(page.locator("#citation")).to_contain_text("Journal of Tests")
    upload(page, explorer, "q.cif", (EXAMPLES / "TaCr2O6.cif").read_bytes())
    follow(page, "#type a")
    expect(page.locator("#entries")).to_contain_text("CrTaO4")
    follow(page, "nav >> text=Types")
    page.fill("main input", "auricupride")
    follow(page, "button:text('Find')")
    follow(page, "#results a")
    expect(page.locator("#chain li")).to_have_text(["Fm3m", "k4 Pm3m (221)"])
    expect(page.locator("#advice")).to_contain_text("(100)")
    follow(page, "#tree .phase:not(.query)")
    expect(page.locator("h1")).to_contain_text("Fm3m")
