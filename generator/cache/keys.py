"""Cache keys: `compute_hash`, and `Lazy`, a value that a key identifies before it is loaded."""

import hashlib
from collections.abc import Callable
from typing import Final, NoReturn

lazy import numpy as np


def compute_hash(*values: object) -> str:
    """Return a 24-digit hexadecimal hash of `repr(values)`.

    Raises TypeError if `values` contain a NumPy array, whose repr rounds and omits elements. Wrap an array
    in `Lazy` instead.
    """
    text = repr(values)
    # An array's repr contains "array(", but so may an ordinary string. To tell them apart, call `repr` again
    # with `_reject_array` installed, which NumPy calls only for real arrays.
    if "array(" in text:
        with np.printoptions(override_repr=_reject_array):
            repr(values)
    return hashlib.sha256(text.encode()).hexdigest()[:24]


def _reject_array(array: np.ndarray) -> NoReturn:
    raise TypeError(f"cannot hash an array of shape {array.shape} by its repr; wrap it in `Lazy`")


class Lazy[T]:
    """A value that `get` fetches on demand. Its repr is its key, so hashing it does not fetch it."""

    def __init__(self, key: str, get: Callable[[], T]) -> None:
        self.key: Final = key
        self.get: Final = get

    def __repr__(self) -> str:
        return self.key


def wrap_value[T](value: T) -> Lazy[T]:
    """Return `value` as a `Lazy` keyed by its hash.

    A large value is thus hashed only once, however many cache keys include it.
    """
    return Lazy(compute_hash(value), lambda: value)


def memoize[T](key: str, fetch: Callable[[], T]) -> Lazy[T]:
    """Return a `Lazy` that calls `fetch` on first use and then retains the result in memory."""
    # A list holds the result, because `functools.cache` is slow to apply and a large gallery calls `memoize`
    # thousands of times.
    fetched: list[T] = []

    def get() -> T:
        if not fetched:
            fetched.append(fetch())
        return fetched[0]

    return Lazy(key, get)
