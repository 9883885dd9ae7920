"""Validation of the Python interface's arguments. Each error is a GeneratorError that names the argument."""

import os
from numbers import Integral

from generator.errors import GeneratorError, format_value


def create_argument_error(name: str, expected: str, value: object) -> GeneratorError:
    """Return the error for an argument `name` whose `value` does not match the description `expected`."""
    return GeneratorError(f"`{name}` must be {expected}, not {format_value(value)}")


def check_text(name: str, value: object) -> None:
    """Raise GeneratorError unless the argument `name` is a string."""
    if not isinstance(value, str):
        raise create_argument_error(name, "a string", value)


def check_optional_text(**arguments: object) -> None:
    """Raise GeneratorError unless each keyword argument is a string or None."""
    for name, value in arguments.items():
        if value is not None:
            check_text(name, value)


def parse_path(name: str, value: object) -> str:
    """Return a string or path-like `value` as a string. Raise GeneratorError if it is not a valid path."""
    path = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not isinstance(path, str):
        raise create_argument_error(name, "a string or a path", value)
    if "\0" in path:
        raise create_argument_error(name, "a path with no null character", value)
    return path


def parse_count(name: str, value: object) -> int:
    """Return `value` as an int. Raise GeneratorError unless it is an integer of at least 1."""
    if not isinstance(value, Integral) or int(value) < 1:
        raise create_argument_error(name, "an integer of at least 1", value)
    return int(value)
