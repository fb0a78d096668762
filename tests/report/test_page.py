"""The report as a colleague meets it: a copy of its folder, opened from disk in Chromium, and printed."""

import numpy as np
import pytest
from playwright.sync_api import expect

from milrel.storage.sheets import read_sheet
from support.browser import (
    PHONE,
    column,
    differing,
    open_everything,
    part,
    pixels,
    printed,
    settle,
    show_slide,
)
from support.reports import HEALTHY, HOSTILE_CLASS, HOSTILE_IDS, HOSTILE_REASON, LESION

pytestmark = pytest.mark.xdist_group("report")


def test_the_leaderboard_sorts_both_ways_with_gaps_last(page, pictured):
    board, table = read_sheet(pictured[0].layout.table("leaderboard")), page.locator("#leaderboard table")
    assert column(table, "Model") == list(board["model"])

    macs = page.get_by_role("button", name="MACs")
    macs.click()
    assert column(table, "Model")[:-2] == list(
        board.dropna(subset="macs").sort_values("macs", kind="stable")["model"]
    )
    expect(macs.locator("..")).to_have_attribute("aria-sort", "ascending")
    page.keyboard.press("Enter")
    assert column(table, "Model")[0] == "mean_pool"
    assert column(table, "MACs")[-2:] == ["–", "–"]

    table.get_by_role("button", name="Tile AUROC").click(click_count=2)
    assert column(table, "Tile AUROC") == [*(f"{v:.3f}" for v in sorted(board["auroc"].dropna())), "–"]
    table.get_by_role("button", name="Model").click()
    assert column(table, "Model") == sorted(board["model"])


def test_users_text_stays_text_and_the_page_fits_a_phone(visit, pictured):
    page = visit(pictured[0], **PHONE)
    show_slide(page, HOSTILE_IDS["test_001"])
    expect(part(page, "caption")).to_contain_text(HOSTILE_CLASS)
    open_everything(page)
    assert page.evaluate("[...document.images].every((image) => image.naturalWidth)")

    for text in (*HOSTILE_IDS.values(), HOSTILE_CLASS, HOSTILE_REASON, "<b>gone<"):
        assert text in page.locator("#cohort").inner_text()
    expect(page.locator("#slide-list")).to_contain_text(HOSTILE_IDS["test_001"])
    assert HOSTILE_CLASS in page.locator("#methods").inner_text()
    assert page.evaluate("window.ran") is None
    assert page.evaluate("document.documentElement.scrollWidth") == 390

    assert "left out of the tile metrics (both protocols)" in page.locator("#cohort").inner_text()
    figure = page.locator(".wide:has(.figure)").first
    for wide in (page.locator("nav.sections"), page.locator("#cohort .wide").first, figure):
        cue = "(wide) => getComputedStyle(wide, '::after').content"
        assert wide.evaluate(cue) != "none"
        wide.locator(".scroller").evaluate("(scroller) => scroller.scrollBy(9999, 0)")
        expect(wide).not_to_contain_class("has-more")
        assert wide.evaluate(cue) == "none"


def test_a_tiling_opens_with_its_name_key_and_grid_and_back_keeps_the_place(visit, full_size):
    page = visit(full_size)
    page.get_by_text("Tiling of 6 slides").click()
    link = page.get_by_role("link", name="The tiles of test_002")
    link.scroll_into_view_if_needed()
    place = page.evaluate("scrollY")
    link.click()
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("test_002 normal · test · 12,000 tiles")
    expect(dialog).to_contain_text("a tile the tissue found ink")
    expect(dialog.locator(".scale-bar")).to_be_visible()
    dialog.get_by_role("button", name="Zoom in").click()
    settle(page)
    red = pixels(page, 2)[200:400, 300:500, 0]
    assert 0.1 < (red < 120).mean() < 0.3

    dialog.get_by_role("button", name="Next tiling").click()
    expect(dialog).to_contain_text("test_003")
    page.go_back()
    expect(dialog).to_be_hidden()
    assert page.evaluate("scrollY") == place
    link.click()
    page.keyboard.press("Escape")
    page.wait_for_function("!location.search")


def test_a_download_leaves_the_report_open(page):
    open_everything(page)
    assert page.locator(".files a").count() == page.locator(".files a[download][target=_blank]").count() > 20
    address = page.url
    with page.context.expect_page():
        page.get_by_role("link", name="roc.png").click()
    assert page.url == address


def test_pointing_at_a_name_picks_out_its_mark(page):
    plot = page.locator(".scatter").first
    own, other = (plot.locator(".mark", has_text=name) for name in ("acmil (patch)", "sharp"))
    width = own.locator("circle").evaluate("(circle) => getComputedStyle(circle).strokeWidth")
    own.locator("text").hover()
    expect(own).to_have_css("opacity", "1")
    expect(own.locator("circle")).not_to_have_css("stroke-width", width)
    expect(other).to_have_css("opacity", "0.2")


def test_a_missing_picture_gets_a_message(visit, pictured):
    page = visit(pictured[0], "#gallery", without="heatmap.jpg")
    expect(page.locator(".case").first).to_contain_text(
        "A picture is missing: The heatmap and the annotation"
    )


def test_print_keeps_every_column_every_heading_and_the_viewer(page, tmp_path):
    text, sheet = printed(page, tmp_path)
    rows = page.locator("#leaderboard, #classification, #breakdowns, #paper").locator("tbody tr")
    assert not [row for row in rows.all_text_contents() if "".join(row.split()) not in text]
    for half in np.array_split(sheet, 2, axis=1):
        assert (np.ptp(half, axis=-1) > 40).mean() > 0.1
    assert page.locator("#breakdowns details[open]").count() == 0


def test_print_shows_the_view_that_the_reader_chose(page, tmp_path):
    def share_of_lesion(picture):
        lesion, healthy = ((~differing(picture, np.array(colour))).sum() for colour in (LESION, HEALTHY))
        return lesion / (lesion + healthy)

    show_slide(page, "test_005")
    page.get_by_label("Opacity").fill("0")
    page.get_by_role("checkbox", name="Annotation").uncheck()
    on_screen = share_of_lesion(pixels(page))
    text, sheet = printed(page, tmp_path)
    assert "64tiles·annotated" in text and on_screen > 0.1
    for half in np.array_split(sheet, 2, axis=1):
        assert share_of_lesion(half) == pytest.approx(on_screen, rel=0.1)
