"""CATCH: seven canine skin tumours (Wilm et al. 2022)."""

import re
from pathlib import Path

from milrel.errors import InputError
from milrel.presets.download import ABSENT, Dataset, Download, ManifestRow
from milrel.study.text_files import read_table

_NAME = re.compile(r"(?P<patient>(?P<tumour>[a-z]+)_\d+)_\d+\.svs", re.IGNORECASE)

_SETTINGS = """\
# The split is the official one.
classes: [Histiocytoma, MCT, Melanoma, Plasmacytoma, PNST, SCC, Trichoblastoma]
regions:
  include: [Histiocytoma, Mast Cell Tumor, Melanoma, Plasmacytoma, PNST, SCC, Trichoblastoma]
  exclude: [Bone, Cartilage, Dermis, Epidermis, Subcutis, Inflamm/Necrosis]
"""


def read(download: Download) -> Dataset:
    path = download.require(
        "datasets.csv", what="CATCH's official split, from github.com/DeepMicroscopy/CanineCutaneousTumors"
    )
    coco = download.require("CATCH.json", "canine_cutaneous_tumors.json", what="the COCO annotations")
    table = read_table(path, ("slide", "dataset"))
    if not {"slide", "dataset"} <= set(table.columns):
        raise InputError(f"{path}: lacks the column Slide or Dataset; use the file as it is distributed")
    rows: list[ManifestRow] = []
    for line, cells in table.records:
        if not (name := _NAME.fullmatch(cells["slide"])):
            table.problems.append(f"{path}, line {line}: {cells['slide']!r} is not a name like MCT_01_1.svs")
            continue
        slide = download.find(name[0])
        rows.append(
            {
                "slide_id": Path(name[0]).stem,
                "label": name["tumour"],
                "patient": name["patient"],
                "split": cells["dataset"],
                "slide": slide,
                "annotation": coco,
                "exclude": None if slide else ABSENT,
            }
        )
    if table.problems:
        raise InputError("\n".join(table.problems))
    return Dataset("catch", rows, _SETTINGS)
