"""Print each dependency pinned to its lower bound in pyproject.toml, as a requirements file."""

import tomllib
from pathlib import Path

from packaging.requirements import Requirement

project = tomllib.loads(Path("pyproject.toml").read_text(encoding="utf-8"))["project"]
for requirement in map(Requirement, project["dependencies"]):
    (lower_bound,) = (specifier.version for specifier in requirement.specifier if specifier.operator == ">=")
    if requirement.name != "torch":  # too large to install twice, so the copy in .venv is used
        print(f"{requirement.name}=={lower_bound}")
