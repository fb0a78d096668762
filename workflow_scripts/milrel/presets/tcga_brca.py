"""TCGA BRCA: invasive ductal against invasive lobular breast carcinoma."""

import re
from collections import defaultdict
from pathlib import Path

from milrel.errors import InputError
from milrel.presets.download import ABSENT, Dataset, Download, ManifestRow
from milrel.study.text_files import read_table

_CLASSES = {"infiltrating duct carcinoma, nos": "IDC", "lobular carcinoma, nos": "ILC"}
_DIAGNOSTIC = re.compile(r"-DX[0-9A-Z]", re.IGNORECASE)
_ANNOTATION_SUFFIXES = (".xml", ".geojson", ".json")
_PATIENT_LENGTH = 12

# GDC's clinical table, in its present layout and its earlier one.
_PATIENT = ("cases.submitter_id", "case_submitter_id")
_DIAGNOSIS = ("diagnoses.primary_diagnosis", "primary_diagnosis")
_IS_PRIMARY = ("diagnoses.diagnosis_is_primary_disease", "diagnosis_is_primary_disease")
_GAPS = ("", "'--", "--", "not reported")

_SETTINGS = """\
# The paper's split is not published. This one is milrel's own, by patient, and is kept in
# tcga_brca.splits.json from the first run.
# Nor are the paper's tumour annotations. Only slides with a file in the manifest's `annotation`
# column are rated for reliability.
classes: [IDC, ILC]
"""


def read(download: Download) -> Dataset:
    diagnoses = _read_diagnoses(download.require("clinical.tsv", what="GDC's clinical table for TCGA-BRCA"))
    rows: list[ManifestRow] = []
    for name in _slide_names(download):
        slide_id, patient = Path(name).stem, name[:_PATIENT_LENGTH].upper()
        slide = download.find(name)
        label, reason = _classify(diagnoses.get(patient, set()))
        if not _DIAGNOSTIC.search(name):
            reason = "not a diagnostic slide"
        stems = dict.fromkeys([slide_id, slide_id.partition(".")[0]])
        rows.append(
            {
                "slide_id": slide_id,
                "label": label,
                "patient": patient,
                "slide": slide,
                "annotation": download.find(*(s + suffix for s in stems for suffix in _ANNOTATION_SUFFIXES)),
                "exclude": reason or (None if slide else ABSENT),
            }
        )
    return Dataset("tcga_brca", rows, _SETTINGS)


def _slide_names(download: Download) -> list[str]:
    """The slides that were downloaded, and those that a `gdc-client` manifest says should have been."""
    names = {path.name for path in download.matching("TCGA-*.svs")}
    for manifest in download.matching("gdc_manifest*.txt"):
        listed = (cells.get("filename", "") for _, cells in read_table(manifest, ("filename", "md5")).records)
        names.update(name for name in listed if name.startswith("TCGA-") and name.endswith(".svs"))
    return sorted(names)


def _read_diagnoses(path: Path) -> dict[str, set[str]]:
    """By patient. The table has a row for each treatment of each cancer, earlier and later ones too."""
    table = read_table(path, (*_PATIENT, *_DIAGNOSIS))
    patient, diagnosis, is_primary = (
        next((name for name in names if name in table.columns), "")
        for names in (_PATIENT, _DIAGNOSIS, _IS_PRIMARY)
    )
    if not patient or not diagnosis:
        raise InputError(f"{path}: lacks the column {_PATIENT[0]} or {_DIAGNOSIS[0]}; download it from GDC")
    if table.problems:
        raise InputError("\n".join(table.problems))
    primary: dict[str, set[str]] = defaultdict(set)
    unmarked: dict[str, set[str]] = defaultdict(set)
    for _, cells in table.records:
        mark = cells[is_primary].casefold() if is_primary else ""
        if mark != "false" and cells[diagnosis].casefold() not in _GAPS:
            (primary if mark == "true" else unmarked)[cells[patient].upper()].add(cells[diagnosis])
    return unmarked | primary


def _classify(diagnoses: set[str]) -> tuple[str | None, str | None]:
    """The class, or else the reason why there is none."""
    if not diagnoses:
        return None, "no diagnosis in clinical.tsv"
    label, *others = {_CLASSES.get(diagnosis.casefold()) for diagnosis in diagnoses}
    if label and not others:
        return label, None
    return None, f"neither purely ductal nor purely lobular: {'; '.join(sorted(diagnoses))}"
