"""`BuildTarget`, a group of site files that is rebuilt only when its inputs or its code change."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from generator.cache.keys import Lazy, compute_hash
from generator.cache.source_hash import compute_source_hash
from generator.cache.store import Cache


class BuildTarget(NamedTuple):
    """Site files that are built together.

    They are rebuilt only if `key` differs from the previous build's, or if a file is missing or modified.
    """

    paths: list[str]
    key: str  # a hash of the inputs and the code that determine the files' content
    build: Callable[[], Iterable[bytes]]  # returns the content of each file, in the order of `paths`


def create_build_target[Inputs](
    paths: list[str], build: Callable[[Inputs], Iterable[bytes]], inputs: Inputs
) -> BuildTarget:
    """Return the target whose `paths` get the contents that `build(inputs)` yields.

    The key covers only `inputs` and the source of the module of `build`, so `build` must be a module-level
    function that captures no other values.
    """
    return BuildTarget(
        paths, compute_hash(compute_source_hash(build.__module__), inputs), lambda: build(inputs)
    )


def memoize_fragment[Inputs](cache: Cache, build: Callable[[Inputs], str], inputs: Inputs) -> Lazy[str]:
    """Return `build(inputs)` as a lazy string, cached under a hash of `inputs` and the code of `build`.

    Use it for a fragment that should not be rebuilt whenever the rest of its file changes.
    """
    return cache.try_memoize(
        compute_hash(compute_source_hash(build.__module__), build.__name__, inputs),
        str,
        lambda: build(inputs),
    )
