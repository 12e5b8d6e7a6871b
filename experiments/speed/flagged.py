"""A binary with one flag of its own."""

import functools
import sys
from collections.abc import Callable
from typing import Any

from cra.cli import binary, flags, process
from cra.core.fields import Field


def run(main: Callable[[binary.Experiment, Any], None], field: Field, seeds: int) -> None:
    """`binary.run`, where `main` also gets the field's value. Its module's docstring is help."""
    with process.one_line_errors():
        given, sys.argv[1:] = flags.parse(flags.expand(sys.argv[1:]), [field])
    value = given.get(field.name, field.default)
    binary.run(functools.wraps(main)(lambda experiment: main(experiment, value)), seeds)
