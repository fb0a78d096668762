"""A contender in a process of its own, so that no other's libraries or settings reach it."""

import importlib
import json
import os
import subprocess
import sys
import time
import warnings
from pathlib import Path
from typing import Any


class Contender:
    """It is set up and warmed up once, and then waits to be timed."""

    def __init__(self, python: str, name: str, scratch: Path, cores: int, arguments: dict[str, Any]) -> None:
        self._process = subprocess.Popen(
            [python, __file__, name, str(scratch), str(cores), json.dumps(arguments)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"OMP_NUM_THREADS": str(cores), "TQDM_DISABLE": "1"},
        )
        self.rate()

    def rate(self) -> float:
        """Units a second."""
        assert self._process.stdin and self._process.stdout
        print(file=self._process.stdin, flush=True)
        return float(self._process.stdout.readline())

    def close(self) -> None:
        self._process.communicate()


def serve(name: str, scratch: str, cores: str, arguments: str) -> None:
    answers, sys.stdout = sys.stdout, sys.stderr
    warnings.simplefilter("ignore")
    module, function = name.split(".")
    set_up = getattr(importlib.import_module(f"contenders.{module}"), function)
    work = set_up(Path(scratch), int(cores), **json.loads(arguments))
    for _ in sys.stdin:
        start = time.perf_counter()
        units = work()
        print(units / (time.perf_counter() - start), file=answers, flush=True)


if __name__ == "__main__":
    serve(*sys.argv[1:])
