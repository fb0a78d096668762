"""`labels/<slide_id>.h5`: how much of each tile the annotated region covers."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import shapely

from milrel.storage.hdf5 import create_h5, open_h5
from milrel.storage.provenance import Recipe
from milrel.storage.tiles import Tiles, put_tiles


@dataclass(frozen=True)
class PatchLabels:
    coverage: np.ndarray  # (N,) float32: the share of each tile inside the region
    label: np.ndarray  # (N,) uint8: 1 where the coverage passes the study's threshold
    lost_share: float  # the share of the region that lies on no tile
    largest_lesion_mm: float  # the diameter of the region's largest piece; NaN where the scale is unknown


def write_labels(
    path: Path, tiles: Tiles, labels: PatchLabels, region: shapely.Geometry, recipe: Recipe
) -> Path:
    with create_h5(path, recipe) as file:
        put_tiles(file, tiles)
        file["coverage"] = labels.coverage.astype(np.float32)
        file["label"] = labels.label.astype(np.uint8)
        file["region_wkb"] = np.frombuffer(shapely.to_wkb(region), np.uint8)
        file.attrs.update(lost_share=labels.lost_share, largest_lesion_mm=labels.largest_lesion_mm)
    return path


def read_labels(path: Path) -> PatchLabels:
    with open_h5(path) as file:
        lost_share, lesion = float(file.attrs["lost_share"]), float(file.attrs["largest_lesion_mm"])
        return PatchLabels(file["coverage"][:], file["label"][:], lost_share, lesion)


def read_region(path: Path) -> shapely.Geometry:
    """The annotated region, in level-0 pixels."""
    with open_h5(path) as file:
        return shapely.from_wkb(file["region_wkb"][:].tobytes())
