"""The rows of `predictions.csv`."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from milrel.study.cohort import Slide


def prediction_row(slide: Slide, classes: Sequence[str], probabilities: np.ndarray) -> dict[str, Any]:
    by_class = {f"p_{name}": probability for name, probability in zip(classes, probabilities, strict=True)}
    return {
        "slide_id": slide.id,
        "label": slide.label,
        "predicted": classes[int(probabilities.argmax())],
        **by_class,
    }
