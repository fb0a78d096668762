"""What is known of a model from its source alone, so that checking a config needs no torch."""

import ast
import difflib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from milrel.errors import InputError

BUILT_IN_PACKAGE = "milrel.models.architectures"
_BUILT_IN_FOLDER = Path(__file__).with_name("architectures")


@dataclass(frozen=True)
class Architecture:
    name: str
    file: Path
    class_name: str
    defaults: dict[str, Any]  # the options: keyword-only arguments of `__init__`
    trained_as: str | None  # a built-in model that is the same function, so that one training serves both

    @property
    def is_built_in(self) -> bool:
        return self.file.parent == _BUILT_IN_FOLDER

    def complete_options(self, options: dict[str, Any]) -> dict[str, Any]:
        """The defaults, overridden by `options`."""
        for key, value in options.items():
            if key not in self.defaults:
                known = ", ".join(self.defaults) or "none"
                raise InputError(f"{self.name} has no option {key!r} (its options: {known})")
            if expected := self._unmet_expectation(self.defaults[key], value):
                raise InputError(f"option {key!r} of {self.name} must be {expected}, not {value!r}")
        return self.defaults | options

    def _unmet_expectation(self, default: Any, value: Any) -> str | None:
        kind = type(default)
        if self.is_built_in and kind is int:
            return None if type(value) is int and value >= 1 else "a whole number from 1"
        if self.is_built_in and kind is float:
            return None if type(value) in (int, float) and 0 <= value < 1 else "at least 0 and below 1"
        allowed = {bool: (bool,), int: (int,), float: (int, float), str: (str,)}.get(kind)
        return None if allowed is None or type(value) in allowed else f"of type {kind.__name__}"


def built_in_names() -> list[str]:
    return sorted(file.stem for file in _BUILT_IN_FOLDER.glob("[!_]*.py"))


@cache
def find_architecture(model: str | None, file: Path | None) -> Architecture:
    """The user's own model in `file`, or else the built-in one called `model`."""
    if file:
        return _describe(file)
    names = built_in_names()
    if model not in names:
        close = difflib.get_close_matches(str(model).lower(), names, n=1)
        hint = f"did you mean {close[0]!r}?" if close else f"the models are {', '.join(names)}"
        raise InputError(f"there is no model {model!r}; {hint}")
    return _describe(_BUILT_IN_FOLDER / f"{model}.py")


def _describe(file: Path) -> Architecture:
    try:
        module = ast.parse(file.read_bytes(), str(file))
    except OSError as error:
        raise InputError(f"{file}: {error.strerror}") from None
    except SyntaxError as error:
        raise InputError(f"{file}, line {error.lineno}: {error.msg}") from None
    classes = [node for node in module.body if isinstance(node, ast.ClassDef)]
    if not classes:
        raise InputError(f"{file}: it defines no class; the model is the last class in its file")
    model = classes[-1]
    constants = {
        ast.unparse(node.targets[0]): node.value.value
        for node in model.body
        if isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant)
    }
    trained_as = constants.get("trained_as")
    defaults = _option_defaults(file, module, model)
    return Architecture(file.stem, file, model.name, defaults, str(trained_as) if trained_as else None)


def _option_defaults(file: Path, module: ast.Module, model: ast.ClassDef) -> dict[str, Any]:
    for node in model.body:
        if isinstance(node, ast.FunctionDef) and node.name == "__init__":
            pairs = zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
            return {argument.arg: _literal(file, argument, default) for argument, default in pairs}
    # A model without an `__init__` has the options of the built-in model that it extends.
    bases = {ast.unparse(base) for base in model.bases}
    for node in module.body:
        if isinstance(node, ast.ImportFrom) and bases & {alias.asname or alias.name for alias in node.names}:
            package, _, name = (node.module or "").rpartition(".")
            if package == BUILT_IN_PACKAGE:
                return find_architecture(name, None).defaults
    return {}


def _literal(file: Path, argument: ast.arg, default: ast.expr | None) -> Any:
    problem = f"{file}, line {argument.lineno}: option {argument.arg!r} needs a literal default, such as 2"
    if default is None:
        raise InputError(problem)
    try:
        return ast.literal_eval(default)
    except ValueError:
        raise InputError(problem) from None
