"""From a name that a user typed to the thing it names."""

import pkgutil
from collections.abc import Callable, Mapping
from typing import Any

from cra.core.errors import InputError


def create(kind: str, name: str, known: Mapping[str, Callable[[], Any]]) -> Any:
    """Call the factory that `known` has under `name`, or that `package.module:Name` is."""
    if name in known:
        return known[name]()
    if ":" not in name:
        raise InputError(
            f"unknown {kind} {name!r}: choose from {', '.join(known)}, or give package.module:Name"
        )
    try:
        return pkgutil.resolve_name(name)()
    except (ImportError, AttributeError, SyntaxError, TypeError, ValueError) as error:
        raise InputError(f"cannot create the {kind} {name!r}: {error}") from error
