"""What the extraction loop needs of an engine."""

from typing import Protocol

import numpy as np


class Engine(Protocol):
    """Several threads call one engine at once, so that some read tiles while others compute."""

    batch_size: int
    description: dict[str, str]  # `engine`, `device` and `precision`

    def encode(self, tiles: list[np.ndarray]) -> np.ndarray:
        """Up to `batch_size` (side, side, 3) uint8 tiles -> (n, D) float32."""

    def in_float32(self) -> "Engine":
        """The same network at full precision."""
