import re
from dataclasses import replace

import pandas as pd
import pytest

from milrel.manuscript import breakdowns, classification, leaderboard
from milrel.manuscript.grids import estimate_text, paged_tables
from milrel.tables.names import METRICS
from support.manuscripts import CLASS, SITE


def cells(table):
    """By the first column and the heading."""
    headings = [column.heading for column in table.columns]
    return {row[0].text: dict(zip(headings, (cell.text for cell in row), strict=True)) for row in table.rows}


def numbers(text):
    return [float(number) for number in re.findall(r"-?\d+\.\d+", text.replace("−", "-"))]


def sheet(study, name, query):
    return pd.read_csv(study.layout.table(name)).query(f"dataset == 'home_1' and {query}")


def test_the_leaderboard_ranks_own_scores_and_each_explanation_apart(study, home):
    [own], [explained] = leaderboard.leaderboard_tables(home), leaderboard.explanation_tables(home)
    [row] = sheet(study, "leaderboard", "model == 'acmil' and score == 'patch'").itertuples()
    shown = cells(own)["acmil (patch)"]

    assert numbers(shown["Tile AUROC"]) == pytest.approx(
        [row.auroc, row.auroc_low, row.auroc_high], abs=0.005
    )
    assert shown["Rank"].startswith(f"{row.rank:.0f}")
    baselines = {"random (floor)", "supervised (yardstick)"}
    assert (
        set(cells(own))
        == {"acmil (attention)", "acmil (patch)", "outside (heatmap)", "mean_pool"} | baselines
    )
    assert set(cells(explained)) == {"acmil (single)", "mean_pool (single)"} | baselines
    means = [numbers(row["Tile AUROC"])[:1] for row in cells(own).values()]
    assert means == sorted(means, reverse=True)


def test_a_table_explains_its_terms_and_warns_of_its_rows(home):
    [table] = leaderboard.leaderboard_tables(home)
    notes = " ".join(table.notes)

    assert all(f"{column.heading} is " in table.caption for column in table.columns[2:])
    assert all(f"{term} is " in notes for term in ("attention", "patch", "heatmap", "floor", "yardstick"))
    assert "mean_pool: called every test slide one class" in notes
    assert "outside: trained elsewhere" in notes and "outside: rated on different tiles" in notes


def test_an_external_cohort_is_called_so(datasets):
    [table] = classification.classification_tables(datasets[1])
    assert table.title.endswith("on the external cohort away (models trained on home_1)")


@pytest.mark.parametrize(
    ("make", "name", "query", "heading", "column"),
    [
        (leaderboard.detection_tables, "leaderboard", "score == 'single'", "FROC", "froc"),
        (leaderboard.reliance_tables, "leaderboard", "score == 'single'", "Necessity", "necessity"),
        (
            breakdowns.correctness_tables,
            "by_correctness",
            "score == 'single' and not correct",
            "Mis",
            "auroc",
        ),
        (breakdowns.site_tables, "by_site", f"score == 'single' and site == '{SITE}'", SITE, "auroc"),
        (
            breakdowns.region_tables,
            "by_region",
            "score == 'single' and kind == 'region'",
            "Annotated region",
            "top_share",
        ),
    ],
)
def test_each_value_stands_in_its_own_row_and_column(study, home, make, name, query, heading, column):
    shown = cells(next(iter(make(home))))["acmil (single)"]
    [text] = (text for title, text in shown.items() if title.startswith(heading))
    expected = sheet(study, name, f"model == 'acmil' and {query}")[column].item()
    assert numbers(text)[0] == pytest.approx(expected, abs=0.005)


@pytest.fixture
def several(home):
    """With a second class that has regions."""
    rows = home.tables["by_class"]
    other = rows[rows["label"] == CLASS].assign(label="other", auroc=0.123)
    return replace(home, tables=home.tables | {"by_class": pd.concat([rows, other])})


def test_classes_get_a_table_only_if_several_have_regions(study, home, several):
    assert not list(breakdowns.class_tables(home))
    _, own, added = cells(next(breakdowns.class_tables(several)))["acmil (single)"].values()
    expected = sheet(study, "by_class", "model == 'acmil' and score == 'single' and label != 'normal'")
    assert [numbers(own)[0], numbers(added)[0]] == pytest.approx([expected["auroc"].item(), 0.123], abs=0.005)


def test_an_annotated_class_that_is_the_region_is_shown_once(home):
    region = home.tables["by_region"].query("kind == 'region'")
    same = region.assign(kind="annotated", area="same")
    wider = same.assign(area="wider", slide_share=region["slide_share"] + 0.1)
    areas = replace(home, tables=home.tables | {"by_region": pd.concat([region, same, wider])})

    [table] = breakdowns.region_tables(areas)
    headings = [column.heading.partition(" (")[0] for column in table.columns[1:]]
    assert headings == ["Annotated region", "Annotated “wider”"]


def test_the_confusion_matrix_counts_the_predictions(study, home):
    [table] = classification.confusion_tables(home)
    rows = [[cell.text for cell in row[:4]] for row in table.rows if row[0].text == "mean_pool"]
    assert rows == [["mean_pool", "normal", "4.0", "0.0"], ["mean_pool", CLASS, "4.0", "0.0"]]


def test_a_long_or_wide_table_comes_in_parts_that_lose_nothing(home):
    rows = pd.DataFrame({"encoder": "resnet50", "model": [f"m{at}" for at in range(50)], "score": ""})
    columns = {f"c{column}": [f"m{at} c{column}" for at in range(50)] for column in range(6)}
    parts = list(paged_tables(home, "t", "Subject", "", rows, columns))

    assert [(len(part.rows), len(part.columns)) for part in parts] == [(25, 4)] * 4
    assert len({part.name for part in parts}) == 4
    found = [
        (m, c, text) for part in parts for m, row in cells(part).items() for c, text in [*row.items()][1:]
    ]
    assert len(set(found)) == 300 and all(text == f"{model} {column}" for model, column, text in found)


def test_rounding_never_puts_chance_in_an_interval():
    row = pd.Series({"auroc": 0.7, "auroc_low": 0.502, "auroc_high": 0.9, "ami": -0.001, "f1": float("nan")})
    assert [estimate_text(row, name) for name in ("auroc", "ami", "f1")] == [
        "0.700 (0.502 to 0.900)",
        "0.00",
        "–",
    ]


def test_every_metric_of_the_leaderboard_has_a_name(home):
    with_intervals = {column.removesuffix("_low") for column in home.board if column.endswith("_low")}
    assert with_intervals <= set(METRICS)


def test_no_table_is_made_of_no_rows(home):
    empty = replace(
        home,
        tables={name: table.iloc[:0] for name, table in home.tables.items()} | {"leaderboard": home.board},
    )
    makers = (breakdowns.site_tables, breakdowns.region_tables, classification.classification_tables)
    assert [list(make(empty)) for make in makers] == [[], [], []]


def test_necessity_is_not_credited_to_all_of_a_classs_slides(several):
    _, necessity = breakdowns.class_tables(several)

    assert [column.heading for column in necessity.columns] == ["Model", CLASS, "other"]
