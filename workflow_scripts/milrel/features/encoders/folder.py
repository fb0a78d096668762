"""`encoders/<name>/`: all that a machine without internet needs to run an encoder."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class EncoderFolder:
    path: Path

    @property
    def config(self) -> Path:
        return self.path / "config.json"

    @property
    def weights(self) -> Path:
        return self.path / "model.safetensors"

    @property
    def cpu_graph(self) -> Path:
        """The network for OpenVINO, with its weights beside it; absent if it could not be converted."""
        return self.path / "openvino.xml"

    @property
    def card(self) -> Path:
        return self.path / "encoder.json"

    def read_card(self) -> dict[str, Any]:
        """Provenance, with `encoder`: its `source`, `weights` digest, `width` and expected input."""
        return json.loads(self.card.read_bytes())
