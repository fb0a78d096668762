"""What a job may compute on."""

import shutil
from dataclasses import dataclass


@dataclass(frozen=True)
class Compute:
    threads: int = 1
    device: str = "auto"  # as in the config: auto, cpu or cuda
    precision: str = "auto"  # as in the config: auto or fp32

    @property
    def may_use_gpu(self) -> bool:
        """Answered without importing torch, which takes seconds."""
        return self.device == "cuda" or (self.device == "auto" and shutil.which("nvidia-smi") is not None)
