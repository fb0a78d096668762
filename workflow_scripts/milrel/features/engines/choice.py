"""Choosing the fastest engine that is accurate enough."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from milrel.features.encoders.folder import EncoderFolder
from milrel.features.engines.base import Engine
from milrel.hardware.compute import Compute

MAX_RELATIVE_ERROR = 0.01
_GPU_WORKING_BYTES = 4 * 2**30

log = logging.getLogger(__name__)


@contextmanager
def open_engine(folder: EncoderFolder, compute: Compute) -> Iterator[Engine]:
    # Each library is imported only if it is used: torch alone takes seconds and half a gigabyte.
    if folder.cpu_graph.exists() and not _uses_gpu(compute):
        from milrel.features.engines.openvino_cpu import OpenVinoEngine

        yield OpenVinoEngine(folder.cpu_graph, compute.threads, allow_bfloat16=compute.precision == "auto")
        return
    from milrel.features.encoders.network import load_network
    from milrel.features.engines.pytorch import TorchEngine
    from milrel.hardware.device import open_device

    encoder = folder.read_card()["encoder"]
    network = load_network(folder, encoder["source"], encoder["input_size"])
    weight_bytes = sum(weight.nbytes for weight in network.parameters())
    with open_device(compute, 2 * weight_bytes + _GPU_WORKING_BYTES) as device:
        yield TorchEngine(network, device)


def _uses_gpu(compute: Compute) -> bool:
    if not compute.may_use_gpu:
        return False
    import torch

    return compute.device == "cuda" or torch.cuda.is_available()


def accurate_engine(engine: Engine, sample: list[np.ndarray]) -> Engine:
    """`engine`, or its float32 twin if on the sample tiles it strays more than 1% from that."""
    if engine.description["precision"] == "float32":
        return engine
    exact = engine.in_float32()
    fast_features, exact_features = (
        np.vstack([each.encode([tile]) for tile in sample]) for each in (engine, exact)
    )
    error = np.linalg.norm(fast_features - exact_features) / np.linalg.norm(exact_features)
    if error <= MAX_RELATIVE_ERROR:
        return engine
    log.info("bfloat16 changes this encoder's features by %.1f%%, so float32 is used", 100 * error)
    return exact
