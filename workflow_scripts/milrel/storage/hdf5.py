"""HDF5 files that carry their format version and what made them."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py

from milrel.storage.atomic import atomic_path
from milrel.storage.provenance import FORMAT_VERSION, Recipe, provenance, require_known_format


@contextmanager
def create_h5(path: Path, recipe: Recipe, **circumstances: Any) -> Iterator[h5py.File]:
    # Files are never changed in place, so HDF5's locks, which many cluster file systems lack, are not needed.
    # Arrays start on a cache line, for those who map them.
    with (
        atomic_path(path) as scratch,
        h5py.File(scratch, "w", locking=False, alignment_threshold=1, alignment_interval=64) as file,
    ):
        yield file
        file.attrs["format_version"] = FORMAT_VERSION
        file.attrs["provenance"] = json.dumps(provenance(recipe, **circumstances))


@contextmanager
def open_h5(path: Path) -> Iterator[h5py.File]:
    with h5py.File(path, "r", locking=False) as file:
        require_known_format(path, file.attrs.get("format_version"))
        yield file


def read_provenance(path: Path) -> dict[str, Any]:
    with open_h5(path) as file:
        return json.loads(file.attrs["provenance"])
