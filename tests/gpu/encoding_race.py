"""From a 40x slide to 20x features, against a float16 DataLoader loop on the same cores."""

import io
import time
from contextlib import ExitStack
from functools import cache, partial

import cv2
import h5py
import numpy as np
import torch
from PIL import Image

from gpu.inputs import as_encoder, backbone, normalised
from milrel.features.engines.batches import encode_in_batches
from milrel.features.engines.pytorch import TorchEngine
from milrel.features.engines.sample import sample_tiles
from milrel.storage.features import write_features
from milrel.storage.tiles import Tiles

AIM = 5


def race(device, sizes, cores, scratch):
    name, side = next(iter(sizes.encoders.items()))
    corners = 2 * side * np.array([(x, y) for y in range(sizes.slide_side) for x in range(sizes.slide_side)])
    tiles, pictures = Tiles(corners, side, 2 * side), sample_tiles(2 * side)
    cv2.setNumThreads(1)  # as the tile reader does
    with ExitStack() as stack:
        try:
            source, read, read_plainly = _slide(tiles, pictures, scratch, stack)
        except ImportError:
            source, read, read_plainly = _jpegs(side, pictures)
        # The loader's workers are forked before any thread has read.
        plain = _plain(backbone(name), _Dataset(read_plainly, len(tiles), side), device, cores, scratch)
        engine = TorchEngine(as_encoder(backbone(name), side), device).in_precision("float16")
        engine.encode([read(0)] * engine.batch_size)
        start = time.perf_counter()
        write_features(scratch / "ours.h5", tiles, encode_in_batches(engine, read, len(tiles), cores), {})
        return f"Encoding {len(tiles)} tiles {source}", time.perf_counter() - start, plain


def _slide(tiles, pictures, scratch, stack):
    from openslide import OpenSlide

    from milrel.demo.tiff import write_slide
    from milrel.tiles.reader import TileReader

    step, pixels = tiles.patch_size_level0, np.empty((*tiles.extent, 3), np.uint8)
    for index, (x, y) in enumerate(tiles.coords):
        pixels[y : y + step, x : x + step] = pictures[index % len(pictures)]
    path = write_slide(scratch / "slide.tif", pixels, (0.25, 0.25), downsamples=(1, 4))
    opened = cache(partial(OpenSlide, path))  # in each worker
    return (
        "of a JPEG-tiled slide",
        stack.enter_context(TileReader(path, tiles)).read,
        lambda index: opened().read_region(tiles.coords[index].tolist(), 0, (step, step)),
    )


def _jpegs(side, pictures):
    files = [cv2.imencode(".jpg", picture)[1] for picture in pictures]

    def read(index):
        pixels = cv2.cvtColor(cv2.imdecode(files[index % len(files)], cv2.IMREAD_COLOR), cv2.COLOR_BGR2RGB)
        return cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA)

    source = "from JPEGs in memory (without the slide libraries, milrel's reader is not timed)"
    return source, read, lambda index: Image.open(io.BytesIO(files[index % len(files)]))


class _Dataset(torch.utils.data.Dataset):
    def __init__(self, read, count, side):
        self.read, self.count, self.side = read, count, side

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        return normalised(np.asarray(self.read(index).convert("RGB").resize((self.side, self.side))))


def _plain(model, dataset, device, cores, scratch):
    model = model.to(device.device)
    loader = torch.utils.data.DataLoader(
        dataset, 64, num_workers=cores, pin_memory=device.is_gpu, multiprocessing_context="fork"
    )
    with torch.inference_mode(), torch.autocast(device.device.type, torch.float16):
        model(torch.zeros(64, 3, dataset.side, dataset.side, device=device.device)).cpu()
        start = time.perf_counter()
        features = [model(batch.to(device.device, non_blocking=True)).float().cpu() for batch in loader]
    with h5py.File(scratch / "plain.h5", "w") as file:
        file["features"] = torch.cat(features).numpy()
    return time.perf_counter() - start
