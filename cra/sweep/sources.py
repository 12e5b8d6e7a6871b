"""Hashes of the user's own functions, classes and values that a sweep can reach.

They are taken from the objects in memory, so a notebook's cells count as a file does, and
the rest of a script, such as its call to `cra.train`, does not count.
"""

import ast
import contextlib
import dataclasses
import dis
import functools
import inspect
import pkgutil
import site
import sys
import sysconfig
import textwrap
from collections.abc import Iterator, Mapping, Sequence
from pathlib import PurePath
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import jax
import numpy as np
from flax.core import FrozenDict

from cra.core import names
from cra.core.settings import fields_of
from cra.sweep import digests
from cra.sweep.grid import Grid

_LIBRARIES = {"cra", "gymnax"}
_INSTALLED = (sysconfig.get_path("stdlib"), site.getusersitepackages(), *site.getsitepackages())
_DATA = bool | int | float | complex | str | bytes | PurePath | np.ndarray | np.generic | jax.Array
_IMPORTS = ("IMPORT_NAME", "IMPORT_FROM")
_WRAPPED = ("__wrapped__", "fget", "func", "args", "keywords", "fun", "jvp", "fwd", "bwd")


def of(sweep: Grid) -> dict[str, str]:
    """Hashes under names such as `module:Class.method` and `env.prizes`."""
    named = names.imports(sweep.describe())
    parts = {"env": [sweep.task.env, sweep.task.params], "agent": [sweep.agent]}
    modules = [name.partition(":")[0] for name in named.values()]
    modules += [type(part).__module__ for group in parts.values() for part in group]
    walk = _Walk({module.partition(".")[0] for module in modules} - _LIBRARIES)
    for owner, group in parts.items():
        if owner in named or any(walk.is_theirs(type(part).__module__) for part in group):
            for part in group:
                settings = fields_of(part) if part is group[-1] else {}
                walk.instance(owner, part, skip=settings)
    for name in named.values():
        try:
            walk.value(name, pkgutil.resolve_name(name) if _is_loaded(name) else None)
        except (ImportError, AttributeError, ValueError):
            continue  # Text that only looks like a name.
    return walk.found


def _is_loaded(name: str) -> bool:
    return name.partition(":")[0] in sys.modules


class _Walk:
    def __init__(self, packages: set[str]) -> None:
        self.found: dict[str, str] = {}
        self._packages = packages  # which are the user's even if they are installed
        self._seen: dict[int, Any] = {}

    def is_theirs(self, module: str | None) -> bool:
        package = (module or "cra").partition(".")[0]
        if package in self._packages:
            return True
        file = getattr(sys.modules.get(module or ""), "__file__", None)
        return package not in _LIBRARIES and bool(file) and not str(file).startswith(_INSTALLED)

    def value(self, name: str, value: Any) -> None:
        if _is_data(value):
            self._record(name, value)
        elif isinstance(value, type | FunctionType):
            self._definition(value)
            self._wrapped(name, value)
        elif self._is_new(value):
            self._container(name, value)

    def instance(self, name: str, value: Any, skip: Mapping[str, Any]) -> None:
        self._definition(type(value))
        declared = getattr(value, "__dataclass_fields__", None)
        for attribute in list(declared or getattr(value, "__dict__", ())):
            cached = isinstance(getattr(type(value), attribute, None), functools.cached_property)
            if attribute not in skip and not cached:
                self.value(f"{name}.{attribute}", getattr(value, attribute, None))

    def _container(self, name: str, value: Any) -> None:
        home = type(value).__module__
        if isinstance(value, dict | FrozenDict | MappingProxyType):
            self._items(name, [part for item in value.items() for part in item])
        elif isinstance(value, set | frozenset):
            self._items(name, sorted(value, key=digests.of))
        elif isinstance(value, list | tuple):
            self._definition(type(value))
            self._items(name, value)
        elif dataclasses.is_dataclass(value) or self.is_theirs(home) or home.startswith("gymnax"):
            self.instance(name, value, skip={})
        elif not isinstance(value, ModuleType):
            self._wrapped(name, value)

    def _items(self, name: str, items: Sequence[Any]) -> None:
        if items:
            self._record(name, [item if _is_data(item) else None for item in items])
        for number, item in enumerate(items):
            if not _is_data(item):
                self.value(f"{name}[{number}]", item)

    def _wrapped(self, name: str, value: Any) -> None:
        """Look inside jit, partial, property, custom derivatives and the like."""
        if not isinstance(value, type):
            for attribute in _WRAPPED:
                if inspect.getattr_static(value, attribute, None) is not None:
                    self.value(name, getattr(value, attribute))

    def _definition(self, defined: type | FunctionType) -> None:
        if not self._is_new(defined):
            return
        name = names.spelling(defined)
        if isinstance(defined, FunctionType):
            # A decorator's wrapper borrows the name of what it wraps, but not its globals.
            home = defined.__globals__.get("__name__")
            if self.is_theirs(home) and "__create_fn__" not in defined.__code__.co_qualname:
                self._function(name, defined)
        elif self.is_theirs(defined.__module__):
            self._record(name, [base.__name__ for base in defined.__bases__])
            for base in defined.__bases__:
                self._definition(base)
            fields = getattr(defined, "__dataclass_fields__", {})
            for attribute, value in list(vars(defined).items()):
                special = attribute.startswith("__") and not isinstance(value, FunctionType)
                if attribute not in fields and not special:
                    self.value(f"{name}.{attribute}", value)

    def _function(self, name: str, function: FunctionType) -> None:
        code, home = function.__code__, function.__globals__
        self._record(name, _normal_form(code))
        self._items(
            name, [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        )
        for variable, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):  # A cell may be empty.
                self.value(f"{name}.{variable}", cell.cell_contents)
        steps = [step for inner in _nested(code) for step in dis.get_instructions(inner)]
        used = sorted({word for inner in _nested(code) for word in inner.co_names})
        read = sorted({step.argval for step in steps if step.opname == "LOAD_GLOBAL"})
        self._namespace(home, read, used, set())
        # An import inside the function leaves only its module's name behind.
        imported = sorted({step.argval for step in steps if step.opname in _IMPORTS})
        for module in [*imported, *(f"{home.get('__package__')}.{word}" for word in imported)]:
            if module in sys.modules and self.is_theirs(module):
                self._namespace(vars(sys.modules[module]), used, used, set())

    def _namespace(
        self, space: Mapping[str, Any], read: list[str], used: list[str], visited: set[str]
    ) -> None:
        """Follow the names `read` in a module, and any of `used` in the modules among them."""
        visited.add(space["__name__"])
        for word in read:
            value = space.get(word)
            if isinstance(value, ModuleType):
                if self.is_theirs(value.__name__) and value.__name__ not in visited:
                    self._namespace(vars(value), used, used, visited)
            elif word in space and not word.startswith("__"):
                self.value(f"{space['__name__']}:{word}", value)

    def _record(self, name: str, value: Any) -> None:
        # Lambdas and wrappers share names.
        self.found[name] = digests.of(self.found.get(name), value)

    def _is_new(self, value: Any) -> bool:
        new = id(value) not in self._seen
        self._seen[id(value)] = value  # Kept alive, so that its id is not reused.
        return new


def _is_data(value: Any) -> bool:
    return isinstance(value, _DATA | None) and not isinstance(value, jax.core.Tracer)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _normal_form(code: CodeType) -> Any:
    """The source without comments, docstrings and layout; the bytecode if there is none."""
    try:
        tree = ast.parse(textwrap.dedent(inspect.getsource(code)))
    except (OSError, SyntaxError):
        return [
            (c.co_code, c.co_names, [x for x in c.co_consts if not isinstance(x, CodeType)])
            for c in _nested(code)
        ]
    for node in ast.walk(tree):
        if isinstance(node, ast.FunctionDef) and ast.get_docstring(node) is not None:
            del node.body[0]
    return ast.unparse(tree)
