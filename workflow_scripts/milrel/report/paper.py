"""The paper's tables and figures, as `paper/index.json` lists them."""

import json
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from milrel.report.folder import ReportFolder
from milrel.report.grid import Cell, Column, Grid, Row


class PaperItem(NamedTuple):
    title: str
    caption: str
    files: dict[str, Path]  # by format
    grid: Grid | None
    picture_size: tuple[int, int] | None


def adopt_paper(source: Path, folder: ReportFolder) -> list[PaperItem]:
    """An item with neither a grid nor a picture was not computed, and its caption says why."""
    items = []
    for entry in json.loads((source / "index.json").read_bytes()):
        files = {suffix: folder.adopt(source / name, "paper") for suffix, name in entry["files"].items()}
        grid, size = None, None
        if entry.get("rows"):
            columns = [Column(**column) for column in entry["columns"]]
            rows = [Row([Cell(**cell) for cell in row]) for row in entry["rows"]]
            grid = Grid(entry["title"], columns, rows, notes=entry["notes"])
        if "png" in files:
            with Image.open(files["png"]) as picture:
                size = picture.size
        items.append(PaperItem(entry["title"], entry["caption"], files, grid, size))
    return items
