"""The report as a colleague meets it: a copy of its folder, opened from disk in Chromium."""

import io
import shutil

import cv2
import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from milrel.storage.sheets import read_sheet
from support.reports import HOSTILE_CLASS, HOSTILE_IDS, HOSTILE_REASON, LESION, report_of

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = [
    pytest.mark.xdist_group("report"),
    pytest.mark.skipif(not CHROMIUM, reason="the report's browser tests need `chromium` on PATH"),
]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a copy of a report. The test fails on any console message, or any request outside the copy."""
    copy, faults = tmp_path / "sent #1 100%", []
    page = browser.new_page(viewport={"width": 1280, "height": 900})
    page.requested = []
    page.on("console", lambda message: faults.append(message.text))
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("request", lambda request: page.requested.append(request.url))

    def open_report(study):
        shutil.copytree(study.layout.report, copy)
        page.goto((copy / "index.html").as_uri())
        return page

    yield open_report
    page.close()
    assert faults == []
    assert [url for url in page.requested if not url.startswith(copy.as_uri())] == []


@pytest.fixture
def page(visit, pictured):
    return visit(pictured[0])


def show_slide(page, slide_id, label=HOSTILE_CLASS):
    page.locator("#slides").scroll_into_view_if_needed()
    page.locator("#slide").select_option(label=f"{slide_id} · {label}")
    expect(page.locator("#slide-facts")).to_contain_text(slide_id)
    page.wait_for_function("[...document.querySelectorAll('.map img')].every((image) => image.complete)")


def pixels(page, side):
    """What a pane shows, without its buttons and scale bar."""
    hidden = (
        ".leaflet-control, .scale-bar { visibility: hidden } .map.map:focus-visible { outline: 0 !important }"
    )
    shot = page.locator(".map").nth(side).screenshot(style=hidden)
    return np.asarray(Image.open(io.BytesIO(shot)).convert("RGB")).astype(int)[2:-2, 2:-2]


def differing(first, second):
    return np.abs(first - second).max(axis=2) > 30


def overlap(first, second):
    return (first & second).sum() / (first | second).sum()


def lesion_in(picture):
    return ~differing(picture, np.array(LESION))


def column(page, heading):
    table = page.locator("#leaderboard table")
    index = table.get_by_role("button", name=heading).evaluate("(button) => button.parentElement.cellIndex")
    return [
        text.split()[0] for text in table.locator(f"tbody tr > :nth-child({index + 1})").all_inner_texts()
    ]


def test_the_leaderboard_sorts_both_ways_with_gaps_last(page, pictured):
    board = read_sheet(pictured[0].layout.table("leaderboard"))
    assert column(page, "Model") == list(board["model"])

    macs = page.get_by_role("button", name="MACs")
    macs.click()
    assert column(page, "Model")[:-2] == list(
        board.dropna(subset="macs").sort_values("macs", kind="stable")["model"]
    )
    expect(macs.locator("..")).to_have_attribute("aria-sort", "ascending")
    page.keyboard.press("Enter")
    assert column(page, "Model")[0] == "mean_pool"
    assert column(page, "MACs")[-2:] == ["–", "–"]

    page.get_by_role("button", name="Tile AUROC").click(click_count=2)
    assert column(page, "Tile AUROC") == [*(f"{v:.3f}" for v in sorted(board["auroc"].dropna())), "–"]
    page.locator("#leaderboard").get_by_role("button", name="Model").click()
    assert column(page, "Model") == sorted(board["model"])


@pytest.mark.parametrize("slide_id", HOSTILE_IDS.values())
def test_a_heatmap_lies_over_its_annotation_and_its_tissue(page, slide_id):
    show_slide(page, slide_id)
    page.get_by_label("First model").select_option(label="sharp (attention)")
    page.get_by_label("Second model").select_option(label="blind (attention)")
    page.get_by_label("Tiles shown").select_option(label="Top 25%")
    page.get_by_label("Opacity").fill("0")
    outlined = pixels(page, 0)
    page.get_by_role("checkbox", name="Annotation").uncheck()
    tissue = pixels(page, 0)
    page.get_by_label("Opacity").fill("1")
    found, avoided = (differing(pixels(page, side), tissue) for side in (0, 1))

    edges, _ = cv2.findContours(
        differing(outlined, tissue).astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE
    )
    annotated = cv2.fillPoly(np.zeros(found.shape, np.uint8), edges, 1) > 0
    assert overlap(found, annotated) > 0.9
    assert overlap(found, lesion_in(tissue)) > 0.95
    assert overlap(avoided, annotated) < 0.03
    assert avoided.sum() == pytest.approx(found.sum(), rel=0.05)
    expect(page.locator(".pane output")).to_contain_text(["tile AUROC 1.00", "tile AUROC 0.00"])


def test_the_panes_zoom_and_pan_in_step(page):
    show_slide(page, "test_005")
    page.get_by_label("Opacity").fill("0")
    first, second = page.locator(".map").all()
    whole = seen = lesion_in(pixels(page, 0))

    def drag():
        second.hover(position={"x": 300, "y": 300})
        page.mouse.down()
        second.hover(position={"x": 240, "y": 250})
        page.mouse.up()

    def scroll():
        first.click()
        page.mouse.wheel(0, 60)

    def zoom_in():
        first.get_by_role("button", name="Zoom in").click()

    for move in (lambda: second.press("Minus"), lambda: first.press("ArrowLeft"), drag, zoom_in, scroll):
        move()
        page.wait_for_timeout(100)
        expect(page.locator(".leaflet-pan-anim")).to_have_count(0)
        before, seen = seen, lesion_in(pixels(page, 0))
        assert overlap(seen, before) < 0.8
        assert overlap(seen, lesion_in(pixels(page, 1))) > 0.93

    page.get_by_role("button", name="Reset view").click()
    assert overlap(lesion_in(pixels(page, 1)), whole) > 0.97


def test_the_scale_bar_measures_the_slide(page):
    show_slide(page, "test_005")
    slide_width = page.locator(".map img").first.bounding_box()["width"]
    bar = page.locator(".scale-bar").first
    expect(bar).to_have_text("200 µm")
    assert bar.bounding_box()["width"] / slide_width == pytest.approx(200 / (3072 * 0.5), rel=0.01)


def test_slides_load_only_when_they_are_shown(page):
    show_slide(page, "test_005")
    page.get_by_role("button", name="Previous slide").press("Enter")
    expect(page.locator("#slide-facts")).to_contain_text("test_004 · normal · 64 tiles · no annotated region")
    expect(page.locator(".pane output").first).to_have_text("Right: normal (p 0.80)")

    scripts = {url for url in page.requested if "/slides/" in url and url.endswith(".js")}
    assert 2 <= len(scripts) <= 3
    assert not [url for url in page.requested if "/thumbnails/" in url or "/paper/" in url]


def test_a_case_opens_in_the_viewer(page):
    slide_id = HOSTILE_IDS["test_003"]
    page.evaluate("document.querySelectorAll('.case').forEach((details) => { details.open = true; })")
    page.locator(".case", has_text=slide_id).get_by_role("link", name="Open in the viewer").click()
    expect(page.locator("#slide-facts")).to_contain_text(slide_id)
    expect(page.locator(".pane option:checked").first).to_have_text("blind (attention)")
    expect(page.locator(".map").first).to_be_in_viewport()


def test_users_text_stays_text_and_the_page_fits_a_phone(page):
    page.set_viewport_size({"width": 360, "height": 700})
    show_slide(page, HOSTILE_IDS["test_001"])
    expect(page.locator(".pane output").first).to_contain_text(HOSTILE_CLASS)
    page.evaluate("document.querySelectorAll('details').forEach((details) => { details.open = true; })")
    page.evaluate("[...document.images].forEach((image) => { image.loading = 'eager'; })")
    page.wait_for_function("[...document.images].every((image) => image.naturalWidth)")

    for text in (*HOSTILE_IDS.values(), HOSTILE_CLASS, HOSTILE_REASON, "<b>gone<"):
        assert text in page.locator("#cohort").inner_text()
    assert HOSTILE_CLASS in page.locator("#methods").inner_text()
    assert page.evaluate("window.ran") is None
    assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_each_dataset_has_a_viewer_even_without_pictures_or_annotations(visit, tmp_path):
    datasets = {"first": ("normal", "tumor"), "second": ("ductal", "lobular")}
    study, _ = report_of(tmp_path, datasets=datasets, annotated=False)
    page = visit(study)
    page.get_by_role("link", name="second").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("second")
    show_slide(page, "test_001", "lobular")
    expect(page.locator("#slide-facts")).to_contain_text("no picture of the tissue")
    painted = pixels(page, 0)
    page.get_by_label("Opacity").fill("0")
    assert differing(painted, pixels(page, 0)).mean() > 0.7
