"""XML and JSON files, read within the limits."""

import json
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, iterparse

import defusedxml.ElementTree
import numpy as np
from defusedxml import DefusedXmlException

from milrel.labels import limits
from milrel.labels.limits import BadAnnotation, require_at_most

_NESTING = "levels of nesting"


def xml_root(path: Path) -> str:
    """The root's tag. Entities can only be declared before it, so a file that passes has none."""
    require_at_most(path.stat().st_size, limits.MAX_FILE_BYTES, "bytes")
    try:
        with path.open("rb") as file:
            _, root = next(defusedxml.ElementTree.iterparse(file, events=["start"]))
    except DefusedXmlException as error:
        raise BadAnnotation("it declares XML entities, which are never expanded; remove them") from error
    except (ParseError, LookupError, ValueError) as error:
        raise _unreadable("XML", error) from error
    return root.tag


def xml_elements(path: Path, tag: str) -> Iterator[Element]:
    """Each whole element named `tag`. It is emptied once the next is asked for, to bound memory."""
    xml_root(path)  # With entities ruled out, the standard parser is safe, and several times faster.
    depth = count = 0
    try:
        with path.open("rb") as file:
            for event, element in iterparse(file, events=["start", "end"]):
                if event == "start":
                    depth += 1
                    count += 1
                    if depth > limits.MAX_DOCUMENT_DEPTH or count > limits.MAX_VERTICES:
                        require_at_most(depth, limits.MAX_DOCUMENT_DEPTH, _NESTING)
                        require_at_most(count, limits.MAX_VERTICES, "vertices and other elements")
                    continue
                depth -= 1
                if element.tag == tag:
                    yield element
                    element.clear()
    except ParseError as error:
        raise _unreadable("XML", error) from error


def xml_numbers(elements: list[Element], attribute: str) -> np.ndarray:
    """An attribute of each element. Editors write a decimal comma where the computer's language has one."""
    try:
        return np.array([float(element.attrib[attribute].replace(",", ".")) for element in elements])
    except KeyError as error:
        raise BadAnnotation(f"a <{elements[0].tag}> has no {attribute}") from error
    except ValueError as error:
        raise BadAnnotation(f"the {attribute} of a <{elements[0].tag}> is not a number ({error})") from error


def xml_points(elements: list[Element]) -> np.ndarray:
    return np.column_stack([xml_numbers(elements, "X"), xml_numbers(elements, "Y")])


def load_json(path: Path) -> Any:
    """The document, with its lists of coordinates as arrays. Callers share it and must not change it."""
    status = path.stat()
    require_at_most(status.st_size, limits.MAX_FILE_BYTES, "bytes")
    return _parse_json(path, (status.st_size, status.st_mtime_ns, status.st_ctime_ns))


# One COCO file serves many slides, and a dataset may have one for each split.
@lru_cache(maxsize=3)
def _parse_json(path: Path, version: tuple[int, ...]) -> Any:
    try:
        document = json.loads(path.read_bytes(), object_hook=_compact)
    except RecursionError as error:
        raise BadAnnotation(f"past the limit of {limits.MAX_DOCUMENT_DEPTH} {_NESTING}") from error
    except ValueError as error:
        raise _unreadable("JSON", error) from error
    _require_shallow(document)
    return document


def _compact(entry: dict[str, Any]) -> dict[str, Any]:
    """As Python lists, coordinates and measurements would take ten times the file's size."""
    entry.pop("measurements", None)
    for key in ("coordinates", "segmentation"):
        if key in entry:
            entry[key] = _as_arrays(entry[key])
    return entry


def _as_arrays(value: Any) -> Any:
    """Lists of numbers, and lists of such lists of one length, become arrays; the rest stays."""
    if not isinstance(value, list) or not value:
        return value
    first = value[0]
    if isinstance(first, list) and (not first or isinstance(first[0], list)):
        return [_as_arrays(item) for item in value]
    try:
        return np.array(value, dtype=np.float64)
    except (TypeError, ValueError, OverflowError):
        return [_as_arrays(item) for item in value]


def _require_shallow(document: Any) -> None:
    level, depth = [document], 0
    while level := [value for value in level if isinstance(value, dict | list)]:
        depth += 1
        require_at_most(depth, limits.MAX_DOCUMENT_DEPTH, _NESTING)
        level = [item for value in level for item in (value.values() if isinstance(value, dict) else value)]


def _unreadable(kind: str, error: Exception) -> BadAnnotation:
    return BadAnnotation(
        f"not valid {kind} ({error}); it may be empty, cut short, mistyped at that place, "
        "or saved in an encoding other than UTF-8"
    )
