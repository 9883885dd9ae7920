"""`compute_source_hash`: a hash of a module's source, of everything it imports, and of library versions.

It is part of every cache key, so an edit of the program invalidates exactly the results that it can
change.
"""

import re
from functools import cache
from importlib.metadata import version
from pathlib import Path

from generator.cache.keys import compute_hash
from generator.utils.resources import PACKAGE_DIRECTORY

# The libraries whose version can change a number, an image or a page: {import name: distribution name}.
_LIBRARIES = {
    **{name: name for name in ("jinja2", "markupsafe", "nh3", "numpy", "tokenizers", "torch")},
    "PIL": "pillow",
    "markdown_it": "markdown-it-py",
    "math_core": "math-core",
    "mdit_py_plugins": "mdit-py-plugins",
    "transformers": "transformers",
}
# Matches import statements. Parsing with `ast` instead would double the time of a rebuild after a note is
# edited. A test checks the matches against the import graph that the grimp library builds.
_IMPORT = re.compile(r"\n *(?:lazy )?(?:from ([\w.]+) import (\([^)]*|.*)|import (\w+))")


@cache
def _find_source_file(module: str) -> Path | None:
    """Return the source file of `module`, or None if it is a package or does not exist."""
    file = PACKAGE_DIRECTORY.parent / f"{module.replace('.', '/')}.py"
    return file if file.is_file() else None


@cache
def _read_source(module: str) -> str:
    """Return the source code of `module`.

    Raises ModuleNotFoundError if it does not exist. Hashing an empty default instead would give a cache key
    that no edit of the code invalidates.
    """
    if not (file := _find_source_file(module)):
        raise ModuleNotFoundError(f"cannot hash the source of {module}: no such module", name=module)
    return file.read_text(encoding="utf-8")


@cache
def _find_imports(module: str) -> set[str]:
    """Return the project modules and the `_LIBRARIES` that `module` imports directly."""
    dependencies = set()
    for origin, names, plain_import in _IMPORT.findall(_read_source(module)):
        top_package = (origin or plain_import).partition(".")[0]
        if top_package in _LIBRARIES:
            dependencies.add(top_package)
        elif top_package == "generator" and _find_source_file(origin):
            dependencies.add(origin)
        elif top_package == "generator":
            dependencies.update(f"{origin}.{name}" for name in re.findall(r"(?:^|[(,])\s*(\w+)", names))
    return dependencies


def find_dependencies(*modules: str) -> set[str]:
    """Return `modules`, with all the project modules and `_LIBRARIES` that they import transitively."""
    dependencies, pending_modules = set(), list(modules)
    while pending_modules:
        if (module := pending_modules.pop()) not in dependencies:
            dependencies.add(module)
            if module not in _LIBRARIES:
                pending_modules += _find_imports(module)
    return dependencies


@cache
def _get_version(module: str) -> str:
    return version(_LIBRARIES[module]) if module in _LIBRARIES else compute_hash(_read_source(module))


@cache
def compute_source_hash(*modules: str) -> str:
    """Return a hash of the source of `modules` and their imports, and of the library versions they use.

    Nothing is imported, so that a cache hit does not pay for importing torch.
    """
    return compute_hash(*map(_get_version, sorted(find_dependencies(*modules))))
