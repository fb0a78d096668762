"""Tile scores as GeoJSON, for QuPath 0.4 and later."""

import json
from pathlib import Path

import numpy as np

from milrel.storage.atomic import write_text
from milrel.storage.tiles import Tiles


def write_qupath_heatmap(path: Path, tiles: Tiles, scores: dict[str, np.ndarray]) -> Path:
    """A tile object for each tile, with each of the (N,) `scores` as a measurement."""
    side = tiles.patch_size_level0
    # QuPath crops a slide to its scanned area, and counts pixels from that corner.
    corners = (tiles.coords - tiles.bounds_origin).tolist()
    features = (
        {
            "type": "Feature",
            "geometry": {
                "type": "Polygon",
                "coordinates": [[[x, y], [x + side, y], [x + side, y + side], [x, y + side], [x, y]]],
            },
            "properties": {"objectType": "tile", "measurements": dict(zip(scores, values, strict=True))},
        }
        for (x, y), *values in zip(
            corners, *(own.astype(float).tolist() for own in scores.values()), strict=True
        )
    )
    collection = {"type": "FeatureCollection", "features": list(features)}
    return write_text(path, json.dumps(collection, separators=(",", ":"), allow_nan=False))
