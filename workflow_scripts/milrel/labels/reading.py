"""Choosing the reader for an annotation file."""

from pathlib import Path

from milrel.labels.formats import asap, coco, geojson, imagescope, mask
from milrel.labels.limits import BadAnnotation
from milrel.labels.shapes import Shape
from milrel.storage.tiles import Tiles
from milrel.study.cohort import Slide

FORMATS = (asap, imagescope, coco, geojson, mask)


def read_shapes(path: Path, slide: Slide, tiles: Tiles) -> list[Shape]:
    """The shapes with area that `path` holds for `slide`, in level-0 pixels."""
    try:
        for reader in FORMATS:
            if path.suffix.lower() in reader.SUFFIXES and reader.recognises(path):
                return reader.read(path, slide, tiles)
    except OSError as error:
        raise BadAnnotation(f"cannot be read ({error.strerror or error})") from error
    known = "; ".join(f"{reader.NAME} ({', '.join(reader.SUFFIXES)})" for reader in FORMATS)
    raise BadAnnotation(f"not in a known annotation format: {known}")
