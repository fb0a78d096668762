"""`weights.safetensors`: a trained model, with its provenance in the file's header."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from milrel.storage.atomic import write_bytes
from milrel.storage.provenance import Recipe, provenance, require_known_format


def write_weights(path: Path, weights: dict[str, np.ndarray], recipe: Recipe, **circumstances: Any) -> Path:
    header = {"provenance": json.dumps(provenance(recipe, **circumstances))}
    return write_bytes(path, safetensors.numpy.save(weights, header))


def read_weights(path: Path) -> dict[str, np.ndarray]:
    return safetensors.numpy.load_file(path)


def read_weights_provenance(path: Path) -> dict[str, Any]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            record = json.loads(file.metadata()["provenance"])
    except safetensors.SafetensorError as error:
        raise OSError(f"{path}: {error}") from None
    require_known_format(path, record.get("format_version"))
    return record
