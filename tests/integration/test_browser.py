"""The HTML report and MLflow's UI, in headless Chromium."""

import io
import shutil
import signal
import socket

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from casa.data.demo import demo_dataset
from casa.plots.pairing import Pairing, Side
from casa.plots.player import player_page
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
    expect(images).to_have_count(6)
    titles = ["What each change does", "The grid", "Validation", "Training loss"]
    titles += ["Embeddings", "Matches"]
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

    row = page.locator("tr:has([data-play])").nth(2)
    row.locator("[data-play]").last.click()
    expect(page.locator("figcaption").first).to_contain_text(row.locator("td").first.inner_text())
    expect(page.get_by_role("button", name="Pause")).to_be_in_viewport()

    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    for verdict in page.locator("td.verdict:visible").all():
        assert verdict.evaluate("cell => cell.getBoundingClientRect().right") <= 390
    chart = page.get_by_alt_text("What each change does")
    assert chart.bounding_box()["width"] * 7.5 / (3.25 * 72) > 11  # the height of its letters

    page.emulate_media(color_scheme="dark")
    shades = np.array(Image.open(io.BytesIO(chart.screenshot())).convert("L"))
    assert np.median(shades) < 40 < 200 < shades.max()
    assert [url for url in requests if not url.startswith("data:")] == [file.as_uri()]
    assert not trouble


def test_the_player_follows_keys_and_events_and_shows_what_has_no_match(page):
    data = demo_dataset(2, frames=60)
    a, b = (Side(each, data, each.positions[:, :, 0]) for each in data.recordings)
    frames = np.arange(5, len(a.recording))
    page.set_content(player_page(Pairing(a, b, np.stack([frames, frames % 20], axis=1))))
    first, second, key = page.locator("figcaption").all()
    expect(second).to_contain_text("no match")
    expect(key.get_by_text("jump")).to_be_visible()
    for _ in range(5):
        page.keyboard.press("ArrowRight")
    expect(second).to_contain_text("frame 5")

    page.get_by_role("button", name="release").click()
    release, true = (side.recording.events[4] for side in (a, b))
    expect(first).to_contain_text(f"frame {release}\nat release")
    said = f"release is carried to frame {release % 20}; the true frame is {true}"
    expect(page.get_by_text(said)).to_be_visible()
    page.keyboard.press("Shift+ArrowLeft")
    expect(first).to_contain_text("at wind_up")
    for then in ("Pause", "Play"):
        page.keyboard.press("Space")
        expect(page.get_by_role("button", name=then)).to_be_visible()


def test_the_printed_link_leads_to_runs_their_comparison_and_the_report(store, page):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with Casa("ui", "--store", store.uri, "--port", port) as ui:
        link = ui.process.stdout.readline().split()[-1]
        page.goto(link)
        expect(page.get_by_role("gridcell", name="reference").first).to_be_visible()
        arm = page.get_by_role("link", name=store.plan("small").cells[0].arm, exact=True)
        address = f"http://127.0.0.1:{port}/" + arm.get_attribute("href")
        arm.click()
        expect(page.get_by_role("tab", name="Artifacts")).to_be_visible()
        expect(page.get_by_role("link", name="Model registry")).to_be_visible()  # not GenAI mode
        page.go_back()
        expect(page.get_by_role("gridcell", name="by validation")).to_be_visible()

        page.get_by_role("checkbox", name="Select all runs").check()
        page.get_by_text("Compare", exact=True).click()
        expect(page.get_by_text("Comparing 8 Runs").first).to_be_visible()
        expect(page.get_by_role("link", name="objective", exact=True)).to_be_attached()

        page.goto(f"{link}&compareRunsMode=CHART")
        expect(page.get_by_role("heading", name="val_curve/event_error")).to_be_visible()
        expect(page.locator(".scatterlayer .js-line").first).to_be_attached()

        page.goto(address)
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("report.html").first.click()
        assert_whole(page.frame_locator("iframe"))
        ui.process.send_signal(signal.SIGINT)
        ui.finish(130)
