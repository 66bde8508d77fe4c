import shutil
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from playwright.sync_api import sync_playwright

import crystalkin
from tests.views.sample_entries import EXAMPLES, ODD_DATASET, write_references


@pytest.fixture(scope="session")
def database(tmp_path_factory):
    folder = tmp_path_factory.mktemp("views")
    with crystalkin.open(folder / "references.db", jobs=1) as kb:
        report = kb.ingest(write_references(folder), dataset="made", kind="experimental")
        assert not report.refused
        kb.ingest(EXAMPLES / "MgB4.cif", dataset=ODD_DATASET, kind="computed")
    return folder / "references.db"


@pytest.fixture(scope="session")
def kb(database):
    with crystalkin.open(database, jobs=1) as opened:
        yield opened


@pytest.fixture(scope="session")
def explorer(database):
    with serving(database) as address:
        yield address


@contextmanager
def serving(database):
    """The address of the real command, which must stop cleanly and log no error."""
    command = [sys.executable, "-m", "crystalkin", "serve", "--db", database, "--port", "0", "--jobs", "1"]
    with subprocess.Popen(
        command,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A background job ignores it.
    ) as process:
        try:
            yield process.stdout.readline().strip().removesuffix("/")
            process.send_signal(signal.SIGINT)
            _, log = process.communicate(timeout=60)
        finally:
            process.kill()
    assert process.returncode == 0 and "Traceback" not in log, log


@pytest.fixture(scope="package")
def browser():
    """Playwright runs an event loop in this thread, so it must not outlive these tests."""
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if not found:
        pytest.skip("no Chromium is on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=found, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture(params=[1366, 390], ids=["laptop", "phone"])
def page(browser, request):
    """It fails the test on any console error, dialog, or request that leaves the page's own origin."""
    page = browser.new_page(viewport={"width": request.param, "height": 800})
    faults, origins = [], set()
    page.faults = faults

    def inspect(route):
        url = route.request.url
        origins.add("/".join(url.split("/")[:3]))
        if url.startswith(("http://127.0.0.1:", "file:")) and len(origins) == 1:
            route.continue_()
        else:
            faults.append(f"outside request: {url}")
            route.abort()

    page.route("**/*", inspect)
    page.on("console", lambda message: message.type == "error" and faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    yield page
    page.context.close()
    assert not faults
