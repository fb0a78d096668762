"""Feature files as tensors on the device, in bounded memory."""

import mmap
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor

from milrel.hardware.device import Device
from milrel.hardware.prefetch import map_ahead
from milrel.storage.features import map_features

_CPU_RESIDENT_BYTES = 256 * 2**20
_ACTIVATIONS_PER_BAG = 8  # a step's activations and gradients, in sizes of its bag
_GPU_BASE_BYTES = 2**30  # the CUDA context, the model and the optimiser


def gpu_bytes_wanted(files: Sequence[Path], resident: torch.dtype | None = None) -> int:
    """GPU memory for a step on the largest bag, and for keeping every bag there as `resident`."""
    sizes = [file.stat().st_size for file in files]
    kept = sum(sizes) * resident.itemsize // 4 if resident else 0
    return _GPU_BASE_BYTES + _ACTIVATIONS_PER_BAG * max(sizes, default=0) + kept


class Bags:
    """As many bags as fit stay on the device. The rest are mapped when needed, one step ahead."""

    def __init__(self, files: Sequence[Path], device: Device) -> None:
        self._files, self._device = files, device
        self._resident: dict[int, Tensor] = {}
        room = device.gpu_bytes - gpu_bytes_wanted(files) if device.is_gpu else _CPU_RESIDENT_BYTES
        for index, file in enumerate(files):
            room -= file.stat().st_size * device.dtype.itemsize // 4
            if room < 0:
                break
            self._resident[index] = self._load(index).to(device.device, copy=True)

    def in_order(self, indices: Sequence[int]) -> Iterator[Tensor]:
        streamed = map_ahead(self._load, (i for i in indices if i not in self._resident), threads=1, ahead=1)
        for index in indices:
            resident = self._resident.get(index)
            yield next(streamed).to(self._device.device, non_blocking=True) if resident is None else resident

    def _load(self, index: int) -> Tensor:
        features = map_features(self._files[index])
        assert isinstance(features.base, mmap.mmap)
        features.base.madvise(mmap.MADV_WILLNEED)  # the disk reads it during the step before
        bag = torch.from_numpy(features).to(self._device.dtype)
        return bag.pin_memory() if self._device.is_gpu else bag
