"""The slide viewer in Chromium, offline and under `milrel view`."""

import re

import cv2
import numpy as np
import pytest
import shapely
from playwright.sync_api import expect

from milrel.storage.labels import read_labels, read_region
from milrel.storage.run_folder import RunFolder
from milrel.storage.runs import read_scores
from milrel.storage.sheets import read_sheet
from milrel.storage.tiles import read_tiles
from milrel.tiles.reader import TileReader
from support.browser import (
    PHONE,
    await_slide,
    choose,
    column,
    differing,
    overlap,
    part,
    pixels,
    placing,
    settle,
    show_slide,
)
from support.reports import FULL_SIZE, HOSTILE_IDS, LESION, SLIDE_SIZE, report_of, serving
from support.results import TILE
from support.slides import PINK

pytestmark = pytest.mark.xdist_group("report")

YELLOW = (253, 231, 37)


@pytest.fixture
def large(visit, full_size):
    page = visit(full_size, "?slide=test_001#slides")
    await_slide(page, "test_001")
    return page


def files_of(study):
    return study.layout.dataset("cohort")


def raw_scores(study, model, slide_id):
    [scores] = read_scores(RunFolder(files_of(study).run("resnet50", model, 1)).scores, [slide_id])
    return next(iter(scores.values())).astype(float)


def abmils_order(study):
    return np.argsort(-raw_scores(study, "abmil", "test_001")[:, 0])


def lesion_in(picture):
    return ~differing(picture, np.array(LESION))


def likeness_to_the_slide(page, study, tile):
    """How well the middle of a tile in the pane correlates with the slide's own pixels, which are grainy."""
    slide = next(each for each in study.cohorts["cohort"].slides if each.id == "test_001")
    tiles = read_tiles(files_of(study).tiles(slide.id))
    with TileReader(slide.image, tiles) as reader:
        truth = reader.read(tile)[..., 1].astype(np.float32)
    (left, top), (right, _) = (
        placing(page, FULL_SIZE[0])(tiles.coords[tile] + [[0], [TILE]]).round().astype(int)
    )
    side = right - left
    shown = pixels(page)[top : top + side, left:right, 1].astype(np.float32)
    middle = cv2.resize(truth, (side, side))[40:-40, 40:-40]
    return cv2.matchTemplate(shown[36:-36, 36:-36], middle, cv2.TM_CCOEFF_NORMED).max()


@pytest.mark.parametrize("slide_id", HOSTILE_IDS.values())
def test_a_heatmap_lies_over_its_annotation_and_its_tissue(page, slide_id):
    show_slide(page, slide_id)
    choose(page, "First model", "sharp (attention)")
    choose(page, "Second model", "blind (attention)")
    choose(page, "Tiles shown", "Top 25%")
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
    expect(page.locator("[data-part=caption]")).to_contain_text(["tile AUROC 1.00", "tile AUROC 0.00"])


def test_the_panes_zoom_and_pan_in_step_under_a_true_scale_bar(page):
    show_slide(page, "test_005")
    page.get_by_label("Opacity").fill("0")
    page.get_by_role("checkbox", name="Annotation").uncheck()
    first, second = page.locator(".pane .map").all()
    whole = seen = lesion_in(pixels(page, 0))
    bar = page.locator(".scale-bar").first
    expect(bar).to_have_text("200 µm")
    [length, _] = np.diff(placing(page, SLIDE_SIZE[0])([(0, 0), (400, 0)]), axis=0)[0]
    assert bar.bounding_box()["width"] == pytest.approx(length, rel=0.01)

    def drag():
        second.hover(position={"x": 300, "y": 300})
        page.mouse.down()
        second.hover(position={"x": 240, "y": 250})
        page.mouse.up()

    zoom_in = first.get_by_role("button", name="Zoom in").click
    for move in (zoom_in, lambda: first.press("ArrowLeft"), drag, lambda: second.press("Minus")):
        move()
        settle(page)
        before, seen = seen, lesion_in(pixels(page, 0))
        assert overlap(seen, before) < 0.9
        assert overlap(seen, lesion_in(pixels(page, 1))) > 0.93

    page.get_by_role("button", name="Reset view").click()
    assert overlap(lesion_in(pixels(page, 1)), whole) > 0.97


def test_a_top_tile_shows_its_cells_and_another_says_where_they_are(large, full_size):
    assert not [url for url in large.requested if url.endswith("-tiles.jpg")]
    part(large, "next").click()
    settle(large)
    assert likeness_to_the_slide(large, full_size, abmils_order(full_size)[0]) > 0.7
    expect(part(large, "blur")).to_be_hidden()

    part(large, "previous").click()
    expect(part(large, "reading")).to_contain_text("Rank 12,000 of 12,000")
    expect(part(large, "blur")).to_contain_text("milrel view", use_inner_text=True)


def test_milrel_view_shows_the_cells_of_any_tile(browser, full_size):
    with serving(full_size) as server, browser.new_page() as page:
        page.goto(f"{server.address}?slide=test_001&rank=6000#slides")
        await_slide(page, "test_001")
        assert likeness_to_the_slide(page, full_size, abmils_order(full_size)[5999]) > 0.7
        expect(part(page, "blur")).to_be_hidden()
        expect(part(page, "notice")).to_be_empty()

        page.locator("#slide").select_option("test_003")
        expect(part(page, "notice")).to_contain_text("The slide's file cannot be read")


def test_pointing_gives_a_tiles_rank_score_label_and_position(large, full_size):
    files, order = files_of(full_size), abmils_order(full_size)
    coords, labels = read_tiles(files.tiles("test_001")).coords, read_labels(files.labels("test_001")).label
    weights = np.exp(raw_scores(full_size, "abmil", "test_001")[:, 0])
    place, seen = placing(large, FULL_SIZE[0]), set()
    ranks = [rank for rank in range(1, 12_000, 701) if place(coords[order[rank - 1]])[0] > 60][::3]
    for rank in ranks:
        tile = order[rank - 1]
        x, y = place(coords[tile] + TILE / 2)
        large.locator(".map").first.hover(position={"x": x, "y": y})
        label = "in the region (100% covered)" if labels[tile] else "outside the region"
        score, (left, top) = np.log(weights[tile] / weights.sum()), coords[tile]
        reading = f"Rank {rank:,} of 12,000 · score {score:.4g} · {label} · x {left}, y {top}"
        expect(part(large, "reading")).to_have_text(reading)
        expect(part(large, "reading", 1)).to_contain_text(f"x {left}, y {top}")
        seen.add(label)
    assert len(seen) == 2


def test_the_top_tiles_are_outlined_and_stepped_through(large, full_size):
    coords, order = read_tiles(files_of(full_size).tiles("test_001")).coords, abmils_order(full_size)
    large.get_by_role("checkbox", name="Annotation").uncheck()
    large.get_by_label("Opacity").fill("0")
    choose(large, "Tiles shown", "Top 1%")
    ringed = ~differing(pixels(large), np.array(YELLOW))
    centres = placing(large, FULL_SIZE[0])(coords[order[:120]] + TILE / 2)
    distances = np.abs(np.argwhere(ringed)[:, None, ::-1] + 0.5 - centres).max(axis=2)
    assert distances.min(axis=0).max() < 6 and distances.min(axis=1).max() < 6

    for button, rank in (("next", 1), ("next", 2), ("previous", 1), ("previous", 120)):
        part(large, button).click()
        x, y = coords[order[rank - 1]]
        expect(part(large, "reading")).to_have_text(re.compile(rf"Rank {rank} of .* x\s{x},\sy\s{y}$"))


def test_tiles_that_tie_across_the_cut_are_not_drawn(large, full_size):
    large.get_by_role("checkbox", name="Annotation").uncheck()
    choose(large, "First model", "max_pool (selection)")
    choose(large, "Tiles shown", "Top 5%")
    selected = int(raw_scores(full_size, "max_pool", "test_001").sum())
    expect(part(large, "notice")).to_have_text(f"{selected:,} tiles tie across the cut, and are not shown.")
    expect(part(large, "next")).to_be_disabled()
    assert not differing(pixels(large)[40:-40, 60:-60], np.array(PINK)).any()


def test_the_best_tiles_get_the_top_colour_unless_all_tie(large):
    shades = "(levels) => levels.map((_, tile) => new Heatmap(levels, [0, 1, 2], 3).height(tile))"
    assert large.evaluate(shades, [1, 1, 1, 2]) == [1, 1, 1, 0]
    assert large.evaluate(shades, [3, 1, 2]) == [0, 1, 0.5]
    assert large.evaluate(shades, [1, 1]) == [0, 0]


def test_the_address_holds_the_view(large):
    def view(page):
        await_slide(page, "test_002")
        words = page.locator(".pane output, #slides option:checked").all_text_contents()
        return (
            words,
            placing(page, FULL_SIZE[0])([(0, 0), FULL_SIZE]),
            page.get_by_label("Opacity").input_value(),
        )

    show_slide(large, "test_002")
    choose(large, "Second model", "local (patch)")
    choose(large, "Second class", "tumor, the predicted class")
    choose(large, "Tiles shown", "Top 5%")
    large.get_by_label("Opacity").fill("0.3")
    part(large, "next").click()
    large.locator(".map").first.press("Minus")
    before, other = view(large), large.context.new_page()
    other.goto(large.url)
    large.reload()
    for page in (large, other):
        words, corners, opacity = view(page)
        assert (words, opacity) == (before[0], "0.3")
        assert corners == pytest.approx(before[1], rel=1e-3)
        expect(page.locator(".map").first).to_be_in_viewport()


def test_a_case_opens_in_the_viewer_here_or_in_a_new_tab(page):
    slide_id = HOSTILE_IDS["test_003"]
    case = page.locator(".case", has_text=slide_id)
    case.evaluate("(details) => { details.open = true; }")
    other = page.context.new_page()
    other.goto(case.get_by_role("link", name="Open in the viewer").evaluate("(link) => link.href"))
    case.get_by_role("link", name="Top tile 2").click()
    for each in (page, other):
        await_slide(each, slide_id)
        expect(each.get_by_label("First model", exact=True)).to_have_value("blind (attention)")
        expect(each.get_by_label("Second model")).not_to_have_value("blind (attention)")
        expect(each.locator(".map").first).to_be_in_viewport()
    expect(part(page, "reading")).to_contain_text("Rank 2 of 64")


def test_the_list_finds_the_worst_and_the_misclassified_slides(large, full_size):
    listing = large.locator("#slide-list")
    listing.locator("summary").click()
    expect(listing).to_contain_text("4 of 4 slides")
    rated = read_sheet(full_size.layout.table("slides")).query("model == 'abmil' and score == 'attention'")
    rated = rated.dropna(subset="auroc").sort_values("auroc")
    listing.get_by_role("button", name="Tile AUROC").first.click()
    assert column(listing, "Slide") == [*rated["slide_id"], "test_000", "test_002"]
    assert column(listing, "Tile AUROC") == [*rated["auroc"].map("{:.2f}".format), "–", "–"]

    choose(large, "First model", "local (patch)")
    choose(large, "Slides listed", "Misclassified by the first model")
    assert column(listing, "Slide") == ["test_000", "test_002"]
    listing.get_by_role("link", name="test_002").click()
    await_slide(large, "test_002")
    expect(part(large, "caption")).to_have_text(
        re.compile(r"^Wrongly called tumor, with probability 0\.\d\d$")
    )


def test_a_patch_heatmap_names_its_class_and_offers_the_predicted_one(large, full_size):
    show_slide(large, "test_000")
    expect(large.get_by_label("First class")).to_be_hidden()
    choose(large, "First model", "local (patch)")
    expect(large.locator(".pane-head").first).to_contain_text("Yellow is evidence for normal, the true class")
    coords = read_tiles(files_of(full_size).tiles("test_000")).coords
    for_tumor = np.diff(raw_scores(full_size, "local", "test_000"))[:, 0]
    for option, best in (
        ("normal, the true", for_tumor.argmin()),
        ("tumor, the predicted", for_tumor.argmax()),
    ):
        choose(large, "First class", f"{option} class")
        part(large, "next").click()
        expect(part(large, "reading")).to_contain_text("x {}, y {}".format(*coords[best]))


def test_a_hole_in_the_annotation_is_not_hatched(large, full_size):
    region = read_region(files_of(full_size).labels("test_001"))
    hole = shapely.Polygon(region.interiors[0])
    large.get_by_label("Opacity").fill("0")
    marked = differing(pixels(large), np.array(PINK))

    def share_marked(shape):
        x, y = placing(large, FULL_SIZE[0])(shape.buffer(-6 * TILE).point_on_surface().coords[0]).astype(int)
        return marked[y - 12 : y + 12, x - 12 : x + 12].mean()

    assert share_marked(hole) == 0
    assert 0.05 < share_marked(region) < 0.3


def test_the_wheel_is_gentle_and_the_slide_stays_in_view(large):
    pane = large.locator(".map").first
    width = pane.locator("img").bounding_box()["width"]
    pane.click()
    large.mouse.wheel(0, -120)
    large.wait_for_function("location.search.includes('view=')")
    assert 1.1 < pane.locator("img").bounding_box()["width"] / width < 1.6

    for _ in range(3):
        pane.hover(position={"x": 570, "y": 300})
        large.mouse.down()
        large.mouse.move(1, 1, steps=2)
        large.mouse.up()
    settle(large)
    right, bottom = placing(large, FULL_SIZE[0])(FULL_SIZE)
    assert right > 0.8 * pane.bounding_box()["width"] and bottom > 0.8 * pane.bounding_box()["height"]


def test_on_a_phone_one_finger_scrolls_the_page_and_two_zoom(visit, full_size):
    page = visit(full_size, **PHONE)
    show_slide(page, "test_001")
    touch = page.context.new_cdp_session(page)

    def swipe(*fingers):
        page.locator(".map").first.scroll_into_view_if_needed()
        box = page.locator(".map").first.bounding_box()
        for step in range(6):
            points = [{"x": x + step * dx, "y": box["y"] + 180 + step * dy} for x, dx, dy in fingers]
            touch.send(
                "Input.dispatchTouchEvent",
                {"type": "touchMove" if step else "touchStart", "touchPoints": points},
            )
        touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
        settle(page)

    def corners():
        return placing(page, FULL_SIZE[0])([(0, 0), FULL_SIZE])

    whole = corners()
    swipe((170, -10, 0), (220, 10, 0))
    zoomed, scrolled = corners(), page.evaluate("scrollY")
    assert np.ptp(zoomed) > 2 * np.ptp(whole)
    swipe((200, 0, -25))
    page.wait_for_function(f"scrollY > {scrolled + 60}")
    assert page.evaluate("viewer.panes[0].map.getCenter().equals(viewer.panes[1].map.getCenter(), 200)")
    assert corners()[:, 0] == pytest.approx(zoomed[:, 0])
    expect(page.locator(".touch-only")).to_be_visible()


@pytest.mark.parametrize(
    ("missing", "where", "message"),
    [
        ("1.jpg", "[data-part=notice]", "The picture of this slide is missing."),
        ("1-tiles.jpg", "[data-part=notice]", "The pictures of its top tiles are missing."),
        ("1.js", "#slide-facts", "This slide's file is missing."),
        ("list.js", "#slide-list", "The list's file is missing."),
    ],
)
def test_a_missing_file_gets_a_message(visit, full_size, missing, where, message):
    page = visit(full_size, "?slide=test_001&rank=1&list=all#slides", without=missing)
    expect(page.locator(where).first).to_contain_text(message)


def test_an_archived_slide_and_an_unknown_one_get_a_message(visit, full_size):
    page = visit(full_size, "?slide=test_003&second=gone#slides")
    expect(part(page, "notice")).to_contain_text("The slide's file was not at hand")
    expect(page.locator("#unknown-choice")).to_have_text("This report has no “gone”.")


def test_slides_load_only_when_they_are_shown(page):
    show_slide(page, "test_005")
    page.get_by_role("button", name="Previous slide").press("Enter")
    expect(page.locator("#slide-facts")).to_contain_text("test_004 · normal · 64 tiles · no annotated region")
    expect(part(page, "caption")).to_have_text("Correctly called normal, with probability 0.80")

    scripts = {url for url in page.requested if "/slides/" in url and url.endswith(".js")}
    assert 2 <= len(scripts) <= 3
    assert not [url for url in page.requested if "/thumbnails/" in url or "/paper/" in url]


def test_each_dataset_has_a_viewer_even_with_imported_features_and_no_annotations(visit, tmp_path):
    ids = [f"{split}_{number:03}" for split in ("train", "test") for number in range(4)]
    changes = {slide_id: {"image": None, "features": tmp_path / f"{slide_id}.h5"} for slide_id in ids}
    datasets = {"first": ("normal", "tumor"), "second": ("ductal", "lobular")}
    study, _ = report_of(
        tmp_path, datasets=datasets, annotated=False, encoders=("imported",), changes=changes
    )
    page = visit(study)
    page.get_by_role("link", name="second").click()
    expect(page.get_by_role("heading", level=1)).to_have_text("second")
    show_slide(page, "test_001")
    expect(part(page, "notice")).to_contain_text("known only by its features")
    painted = pixels(page, 0)
    page.get_by_label("Opacity").fill("0")
    assert differing(painted, pixels(page, 0)).mean() > 0.7
    part(page, "next").click()
    expect(part(page, "reading")).to_contain_text("not annotated")


def test_encoders_and_folds_have_their_heatmaps(visit, tmp_path):
    study, _ = report_of(tmp_path, encoders=("one", "other"), folds=2, test=8, train=0)
    page, files = visit(study), files_of(study)
    show_slide(page, "test_007")
    for encoder in ("one", "other"):
        choose(page, "First model", f"abmil (attention, {encoder})")
        [scores] = read_scores(RunFolder(files.run(encoder, "abmil", 1)).scores, ["test_007"])
        x, y = read_tiles(files.tiles("test_007")).coords[scores["attention"].argmax()]
        page.goto(re.sub(r"\?", "?rank=1&", page.url, count=1))
        expect(part(page, "reading")).to_contain_text(f"x {x}, y {y}")
