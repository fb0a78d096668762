"""Pictures, as RGB arrays."""

from pathlib import Path

import numpy as np
from PIL import Image

from milrel.storage.atomic import atomic_path


def write_jpeg(path: Path, rgb: np.ndarray, quality: int = 85) -> Path:
    with atomic_path(path) as scratch:
        Image.fromarray(rgb).save(scratch, "JPEG", quality=quality)
    return path


def read_image(path: Path) -> np.ndarray:
    with Image.open(path) as image:
        return np.array(image.convert("RGB"))
