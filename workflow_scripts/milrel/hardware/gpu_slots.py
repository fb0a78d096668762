"""Sharing the GPUs of one machine between jobs, so that none is overfilled.

Each GPU's memory is cut into slots, and a job locks a file for each slot that it takes. The system frees
the locks of a job that ends in any way.
"""

import fcntl
import math
import time
from dataclasses import dataclass
from pathlib import Path
from typing import IO

SLOT_BYTES = 2 * 2**30


@dataclass(frozen=True)
class Gpu:
    index: int
    uuid: str
    memory_bytes: int

    @property
    def slots(self) -> int:
        return max(1, self.memory_bytes // SLOT_BYTES)


@dataclass(frozen=True)
class Claim:
    gpu: Gpu
    locks: list[IO[bytes]]

    @property
    def memory_bytes(self) -> int:
        return min(len(self.locks) * SLOT_BYTES, self.gpu.memory_bytes)

    def release(self) -> None:
        for lock in self.locks:
            lock.close()


def claim_memory(gpus: list[Gpu], wanted_bytes: int, folder: Path, poll_seconds: float = 2) -> Claim:
    """Wait for `wanted_bytes` on the emptiest GPU. A job that wants more than a GPU has gets all of it."""
    folder.mkdir(parents=True, exist_ok=True)
    while True:
        # One job looks at a time, or two could each hold half of what both need.
        with (folder / "turn").open("ab") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            if claim := _try_claim(gpus, wanted_bytes, folder):
                return claim
        time.sleep(poll_seconds)


def _try_claim(gpus: list[Gpu], wanted_bytes: int, folder: Path) -> Claim | None:
    free = sorted((_lock_free_slots(gpu, folder) for gpu in gpus), key=lambda claim: -len(claim.locks))
    granted = None
    for claim in free:
        needed = min(claim.gpu.slots, max(1, math.ceil(wanted_bytes / SLOT_BYTES)))
        if granted is None and len(claim.locks) >= needed:
            granted = Claim(claim.gpu, [claim.locks.pop() for _ in range(needed)])
        claim.release()
    return granted


def _lock_free_slots(gpu: Gpu, folder: Path) -> Claim:
    locks: list[IO[bytes]] = []
    for slot in range(gpu.slots):
        lock = (folder / f"{gpu.uuid}-{slot}").open("ab")
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            locks.append(lock)
        except BlockingIOError:
            lock.close()
    return Claim(gpu, locks)
