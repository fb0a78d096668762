"""The GPU engine. It also serves a CPU, for the rare network that OpenVINO cannot convert."""

import contextlib
import dataclasses
import threading

import numpy as np
import torch
from torch import nn
from torch.fx.experimental.optimization import fuse

from milrel.features.encoders.network import EncoderNetwork
from milrel.hardware.device import Device


class TorchEngine:
    def __init__(self, network: EncoderNetwork, device: Device) -> None:
        if any(type(layer) is nn.BatchNorm2d for layer in network.modules()):
            # Folding batch norm into the convolutions needs a network without data-dependent branches.
            with contextlib.suppress(torch.fx.proxy.TraceError):
                network.backbone = fuse(network.backbone)
        self._network = network.to(device.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        self._device = device
        self._launching = threading.Lock()
        self.batch_size = 64 if device.is_gpu else 4
        self.description = {"engine": "torch", **device.describe()}

    def encode(self, tiles: list[np.ndarray]) -> np.ndarray:
        pixels = torch.empty((len(tiles), *tiles[0].shape), dtype=torch.uint8, pin_memory=self._device.is_gpu)
        np.stack(tiles, out=pixels.numpy())
        # One batch's activations exist at a time. A GPU computes it while the other threads read.
        with self._launching, torch.inference_mode(), self._device.autocast():
            features = self._network(pixels.to(self._device.device, non_blocking=True))
        return features.cpu().numpy()

    def in_float32(self) -> "TorchEngine":
        return TorchEngine(self._network, dataclasses.replace(self._device, dtype=torch.float32))
