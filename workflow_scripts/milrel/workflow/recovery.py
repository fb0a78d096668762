"""One run at a time in a results folder, and carrying on after one that was killed."""

import fcntl
import shutil
from pathlib import Path
from typing import IO

from milrel.storage.atomic import PARTIAL_SUFFIX


def take_lock(state: Path) -> IO[bytes] | None:
    """The open lock, or None if a run holds it. The system frees it however its holder ends."""
    state.mkdir(parents=True, exist_ok=True)
    lock = (state / "lock").open("ab")
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        lock.close()
        return None
    return lock


def clear_dead_snakemake_locks(state: Path, receipts_as_named: str) -> None:
    """Snakemake's locks outlive a killed run. Those on this study's files are dead if no run holds ours."""
    files = list(Path(".snakemake/locks").glob("*.lock"))
    if files and state.exists() and (lock := take_lock(state)):
        with lock:
            for file in files:
                if any(line.startswith(receipts_as_named) for line in file.read_text().splitlines()):
                    file.unlink()


def remove_partial_files(results: Path) -> None:
    for path in list(results.rglob(f".*{PARTIAL_SUFFIX}")):
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)
