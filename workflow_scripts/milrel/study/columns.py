"""A manifest's columns, and the names that look like them."""

import re
from collections.abc import Iterator, Sequence
from difflib import get_close_matches

# Each column, with other words that people use for it.
COLUMNS = {
    "slide_id": ("id", "slideid", "name", "image_id"),
    "label": ("class", "diagnosis", "target"),
    "slide": ("path", "file", "filename", "filepath", "image", "wsi"),
    "features": ("feats", "h5", "embedding", "embeddings"),
    "patient": ("case", "subject", "participant", "donor", "animal", "pid", "patientid", "caseid"),
    "split": ("set", "subset", "partition", "data_split", "train_test"),
    "annotation": ("mask", "xml", "geojson", "annot"),
    "mpp": ("mpp_x", "microns_per_pixel", "um_per_px", "um_per_pixel", "pixel_size"),
    "partly_annotated": ("partially_annotated", "partial"),
    "exclude": ("exclusion", "skip", "exclude_reason", "exclusion_reason"),
}
_SUFFIX = re.compile(r"[_.](id|path|file|filename|name|no|nr|number|barcode|submitter_id)s?$")


def header_problems(columns: Sequence[str], required: Sequence[str]) -> Iterator[str]:
    """Missing columns, and near misses: a `patient_id` that went unread would leak patients across splits."""
    absent = [name for name in COLUMNS if name not in columns]
    meant = {column: _meant(column, absent) for column in columns if column not in COLUMNS}
    for column, name in meant.items():
        if name:
            yield (
                f"the column {column!r} is not one that milrel reads; rename it {name!r}, "
                f"or 'other_{column}' if it means something else"
            )
    named = {*columns, *meant.values()}
    yield from (f"there is no column {name!r}" for name in required if name not in named)
    if not named & {"slide", "features"}:
        yield "there is no column 'slide' or 'features'"


def _meant(column: str, absent: Sequence[str]) -> str | None:
    if column.startswith("other_"):
        return None
    for word in (column, _SUFFIX.sub("", column)):
        for name in absent:
            if word in COLUMNS[name] or get_close_matches(word, [name], cutoff=0.8):
                return name
    return None
