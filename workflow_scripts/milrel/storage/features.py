"""`features/<encoder>/<slide_id>.h5`: one float32 vector per tile, stored so that it can be memory-mapped."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from milrel.errors import InputError
from milrel.storage.hdf5 import create_h5, open_h5
from milrel.storage.provenance import Recipe
from milrel.storage.tiles import Tiles, put_tiles


def write_features(
    path: Path, tiles: Tiles, batches: Iterable[np.ndarray], recipe: Recipe, **circumstances: Any
) -> Path:
    """Stream `batches`, each (n, D) and together in the order of `tiles`, to `path`."""
    with create_h5(path, recipe, **circumstances) as file:
        put_tiles(file, tiles)
        written = 0
        for batch in batches:
            if not np.isfinite(batch).all():
                tile = written + int(np.isfinite(batch).all(axis=1).argmin())
                raise InputError(f"the features of tile {tile} are not finite (NaN or infinity)")
            features = file.require_dataset("features", (len(tiles), batch.shape[1]), np.float32)
            features[written : written + len(batch)] = batch
            written += len(batch)
        if written != len(tiles):
            raise ValueError(f"{written} feature vectors for {len(tiles)} tiles")
    return path


def map_features(path: Path) -> np.ndarray:
    """The (N, D) features, paged in from disk as they are used. Writes to the array never reach the file."""
    with open_h5(path) as file:
        offset, shape = file["features"].id.get_offset(), file["features"].shape
    return np.memmap(path, np.float32, "c", offset, shape)


def feature_width(path: Path) -> int:
    return map_features(path).shape[1]
