"""The HTML report and MLflow's UI, in headless Chromium."""

import shutil
import signal
import socket

import pytest
from playwright.sync_api import expect, sync_playwright

from casa_tune.store import open_store
from stores import command, trained
from sweeps import Casa, small_spec

MARKUP = "<img src=x onerror=alert(1)> $a_$ </script>"
PATIENCE_MS = 120_000


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("browser")
    opened = open_store(folder / "store")
    grid = {"model.heads": [2, 4], "train.lr": [0.001, 0.01]}
    trained(opened, small_spec(folder, arms={MARKUP: {"augment.flip": False}}, grid=grid))
    return opened


@pytest.fixture
def page():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs chromium on PATH")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        flags = ["--disable-gpu", "--disable-quic"]
        browser = playwright.chromium.launch(executable_path=chromium, args=flags)
        context = browser.new_context(viewport={"width": 1900, "height": 1000})
        context.set_default_timeout(PATIENCE_MS)
        yield context.new_page()
        browser.close()


def assert_whole(report):
    """Every picture is drawn, the names are text, and the skeletons follow the slider."""
    expect(report.get_by_role("cell", name=MARKUP).first).to_be_visible()
    images = report.locator("img")
    expect(images).to_have_count(5)
    titles = ["What each change does", "The grid", "Training", "Embeddings", "Matches"]
    assert [image.get_attribute("alt") for image in images.all()] == titles
    assert all(
        image.evaluate("i => i.decode().then(() => i.naturalWidth)") for image in images.all()
    )
    slider, captions = report.locator(".casa-player input.step"), report.locator("figcaption")
    for side in (0, 1):
        expect(captions.nth(side)).to_contain_text("frame 0")
    slider.fill(slider.get_attribute("max"))
    for side in (0, 1):
        expect(captions.nth(side)).not_to_contain_text("frame 0")


def test_the_report_works_offline(store, page, tmp_path):
    file = tmp_path / "report.html"
    command(store, "report", "small", "--out", file)
    requests, trouble = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: trouble.append(error))
    page.on("dialog", lambda dialog: (trouble.append(dialog), dialog.dismiss()))
    page.goto(file.as_uri())
    assert_whole(page)
    page.set_viewport_size({"width": 420, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 420
    assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]
    assert not trouble


def test_the_printed_link_leads_to_runs_their_comparison_and_the_report(store, page):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with Casa("ui", "--store", store.uri, "--port", port) as ui:
        link = ui.process.stdout.readline().split()[-1]
        page.goto(link)
        expect(page.get_by_role("gridcell", name="reference").first).to_be_visible()
        arm = page.get_by_role("link", name=store.plan("small").cells[0].arm, exact=True)
        address = link.partition("#")[0] + arm.get_attribute("href")

        page.get_by_role("checkbox", name="Select all runs").check()
        page.get_by_text("Compare", exact=True).click()
        expect(page.get_by_text("Comparing 8 Runs").first).to_be_visible()
        expect(page.get_by_role("link", name="objective", exact=True)).to_be_attached()

        page.goto(address)
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("report.html").first.click()
        assert_whole(page.frame_locator("iframe"))
        ui.process.send_signal(signal.SIGINT)
        ui.finish(130)
