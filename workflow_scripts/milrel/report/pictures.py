"""Slide pictures, made small enough that a report of many slides can still be sent."""

import io
import math
from pathlib import Path
from typing import NamedTuple, Self

from PIL import Image

from milrel.storage.atomic import write_bytes
from milrel.study.cohort import Study

_ALL_OVERVIEWS, _LARGEST_OVERVIEW = 200_000_000, 800_000
_ALL_THUMBNAILS, _LARGEST_THUMBNAIL = 50_000_000, 150_000
_QUALITY = 75


class Allowance(NamedTuple):
    """The most bytes that one picture may take."""

    overview: int
    thumbnail: int

    @classmethod
    def of(cls, study: Study) -> Self:
        tested = sum(len(cohort.test_slides) for cohort in study.cohorts.values())
        slides = sum(len(cohort.slides) for cohort in study.cohorts.values())
        return cls(
            min(_ALL_OVERVIEWS // tested, _LARGEST_OVERVIEW),
            min(_ALL_THUMBNAILS // slides, _LARGEST_THUMBNAIL),
        )


def copy_within(source: Path, target: Path, most_bytes: int, longest_side: float = math.inf) -> Path:
    """Copy a JPEG as it is if it fits, and otherwise with fewer pixels."""
    data = source.read_bytes()
    with Image.open(source) as image:
        size = image.size
        scale = min(1, longest_side / max(size), math.sqrt(most_bytes / len(data)))
        while scale < 1:
            width, height = (max(1, round(side * scale)) for side in size)
            image.draft("RGB", (width, height))
            encoded = io.BytesIO()
            image.resize((width, height), Image.Resampling.HAMMING).save(encoded, "JPEG", quality=_QUALITY)
            data = encoded.getvalue()
            if len(data) <= most_bytes or width == height == 1:
                break
            scale *= 0.95 * math.sqrt(most_bytes / len(data))
    return write_bytes(target, data)
