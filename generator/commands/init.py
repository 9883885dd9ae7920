"""The `attention-gallery init` command, which writes the starter files of a new gallery."""

import json
import re
from pathlib import Path
from typing import Annotated

import typer

from generator.commands.console import print_lines
from generator.commands.options import create_path_argument
from generator.errors import GeneratorError, truncate_text
from generator.utils.files import remove_stale_temporary_files, write_atomically
from generator.utils.resources import TEMPLATE_DIRECTORY
lazy from generator.gallery.schema import build_json_schema

STARTER_DIRECTORY = TEMPLATE_DIRECTORY / "starter"
WORKFLOW_PATH = ".github/workflows/pages.yml"
# The URL is inserted into the GitHub Actions workflow file, so this pattern allows no character that is
# special to a shell, to YAML or to a workflow's `${{ }}` expressions.
_GIT_URL = re.compile(r"(?:git\+)?((?:https?|ssh|file)://[\w.~%+/:@-]+)")
_SCP_PREFIX = re.compile(r"^([\w.-]+@[\w.-]+):/?")
_SSH_URL = re.compile(r"ssh://(?:[^/@]*@)?(?:ssh\.(?=github\.com))?([^/:]+)(?::\d+)?(/.+)")
_DOMAIN = re.compile(r"[\w.-]+\.[A-Za-z]{2,}")

_COMMAND_INSTRUCTIONS = [
    "  attention-gallery publish    pushes it to gh-pages, from a git repository with a remote"
]
_WORKFLOW_INSTRUCTIONS = [
    "  git push                     publishes main or master, if this directory is the top of its repository",
    "                               and Settings > Pages > Source is GitHub Actions",
]


def _parse_install_url(source: str) -> str:
    """Return the git URL `source` in a form that needs no SSH key, converting SSH to HTTPS.

    Raises GeneratorError if `source` is malformed, contains credentials or cannot be converted.
    """
    match = _GIT_URL.fullmatch(_SCP_PREFIX.sub(r"ssh://\1/", source.strip()))
    if not match:
        raise GeneratorError(
            f"`{truncate_text(source)}` is not a git URL that a workflow can use; give a plain https:// one"
        )
    url = match[1]
    if re.match(r"https?://[^/]*@|ssh://[^/]*:[^/]*@", url):
        raise GeneratorError("this URL contains a login, which the workflow file would publish; remove it")
    if not url.startswith("ssh:"):
        return url
    # A host that is not a domain name, such as an alias in ~/.ssh/config, has no known HTTPS URL.
    if not (ssh_match := _SSH_URL.fullmatch(url)) or not _DOMAIN.fullmatch(ssh_match[1]):
        raise GeneratorError(f"a workflow has no SSH key; give the https:// URL of `{truncate_text(source)}`")
    return f"https://{ssh_match[1]}{ssh_match[2]}"


def _read_starter_file(name: str) -> str:
    return (STARTER_DIRECTORY / name).read_text(encoding="utf-8")


def write_starter_files(directory: Path, source: str | None) -> list[str]:
    """Write the starter files that `directory` lacks, and return the report and next steps to print.

    With `source`, the generator's git URL, the files include a GitHub Pages workflow.
    """
    files = {
        "sentences.yaml": _read_starter_file("sentences.yaml"),
        "gallery.schema.json": json.dumps(build_json_schema(), indent=2) + "\n",
        # The site and cache directories are not listed here, because each gets its own .gitignore.
        ".gitignore": ".venv/\n",
    }
    url = _parse_install_url(source) if source else None
    if url:
        files[WORKFLOW_PATH] = _read_starter_file("pages.yml").replace("GENERATOR_SOURCE", f"git+{url}")

    lines, publish_instructions = [], _COMMAND_INSTRUCTIONS
    for name, content in files.items():
        file = directory / name
        remove_stale_temporary_files(file.parent)
        if file.exists() or file.is_symlink():
            lines.append(f"Kept {file}, which was already there")
            continue
        file.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(file, content.encode())
        lines.append(f"Wrote {file}")
        if name == WORKFLOW_PATH:
            lines.append(f"It installs {url}, which must be readable with no login")
            publish_instructions = _WORKFLOW_INSTRUCTIONS

    return [
        *lines,
        "",
        "Next:" if directory == Path() else f"Next, in {directory}:",
        "  attention-gallery serve      previews the gallery while you edit sentences.yaml",
        *publish_instructions,
    ]


def init(
    directory: Annotated[Path, create_path_argument("DIR", "Where to start it.")] = Path(),
    source: Annotated[
        str | None, typer.Option(help="The generator's git URL. With it, a Pages workflow is written too.")
    ] = None,
) -> None:
    """Start a gallery. Overwrites nothing."""
    print_lines(write_starter_files(directory, source))
