"""`report/`: its pages, and the files that they load.

Datasets and slides are numbered here, so that no text of the user's becomes part of an address.
"""

import re
import shutil
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote

from milrel.storage.atomic import write_bytes

_OWN_PAGE = re.compile(r"(index|dataset-\d+)\.html")


@dataclass(frozen=True)
class ReportFolder:
    path: Path

    @property
    def assets(self) -> Path:
        return self.path / "index_files"

    def page(self, dataset_number: int) -> Path:
        return self.path / ("index.html" if dataset_number == 1 else f"dataset-{dataset_number}.html")

    def dataset_assets(self, dataset_number: int) -> Path:
        return self.assets / f"dataset-{dataset_number}"

    def address(self, path: Path) -> str:
        """How a page refers to `path`."""
        return quote(path.relative_to(self.path).as_posix())

    def adopt(self, source: Path, subfolder: str | Path) -> Path:
        """Copy a file in, so that the report needs nothing outside its folder."""
        return write_bytes(self.assets / subfolder / source.name, source.read_bytes())

    def files(self) -> list[Path]:
        return [*self._pages(), *sorted(path for path in self.assets.rglob("*") if path.is_file())]

    def clear(self) -> None:
        """Remove an earlier report. A file that the user put beside it stays."""
        for page in self._pages():
            page.unlink()
        if self.assets.exists():
            shutil.rmtree(self.assets)

    def _pages(self) -> list[Path]:
        return sorted(path for path in self.path.glob("*.html") if _OWN_PAGE.fullmatch(path.name))
