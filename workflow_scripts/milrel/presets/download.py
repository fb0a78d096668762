"""What a preset reads, a folder of downloaded files, and what it makes of it."""

import os
from collections import defaultdict
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from milrel.errors import InputError

ABSENT = "the slide file is not in the data folder"

ManifestRow = dict[str, str | Path | None]


class Dataset(NamedTuple):
    name: str
    rows: list[ManifestRow]  # every row has the same columns
    settings: str  # commented YAML: the dataset's keys, apart from `manifest`


class Download:
    """The files under a folder, found by name: in any subfolder, and in any letter case."""

    def __init__(self, root: Path) -> None:
        if not root.is_dir():
            raise InputError(f"{root}: there is no such data folder; name it with --data")
        self.root = root
        self._paths: dict[str, list[Path]] = defaultdict(list)
        visited = set()
        for folder, subfolders, names in os.walk(root, followlinks=True):
            if (real := Path(folder).resolve()) in visited:
                subfolders.clear()
                continue
            visited.add(real)
            subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
            for name in sorted(names):
                if not name.startswith("."):
                    self._paths[name.casefold()].append(Path(folder, name))

    def matching(self, *patterns: str) -> list[Path]:
        names = (
            name for name in sorted(self._paths) if any(fnmatchcase(name, p.casefold()) for p in patterns)
        )
        return [path for name in names for path in self._paths[name]]

    def find(self, *names: str) -> Path | None:
        """The file that has one of `names`, if any."""
        paths = (path for name in names for path in self._paths.get(name.casefold(), ()))
        first, *others = {path.resolve(): path for path in paths if path.exists()}.values() or [None]
        if others:
            raise InputError(
                f"{first}: cannot be told from {others[0]}; move one away, or give a narrower --data folder"
            )
        return first

    def require(self, *names: str, what: str) -> Path:
        if path := self.find(*names):
            return path
        raise self.lacks(f"{names[0]}, {what}")

    def lacks(self, what: str) -> InputError:
        return InputError(f"{self.root}: no folder under it holds {what}")
