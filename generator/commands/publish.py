"""The `attention-gallery publish` command."""

from typing import Annotated

import typer

from generator.commands.console import ConsoleProgress, print_lines
from generator.commands.options import DEFAULT_GALLERY_FILE, Device, File, Live, Out
lazy from generator.publish.push import publish_site


def publish(
    file: File = DEFAULT_GALLERY_FILE,
    remote: Annotated[str, typer.Option(help="The git remote to push to.")] = "origin",
    replace: Annotated[
        bool,
        typer.Option("--replace", help="Replace a newer site, or files that this gallery did not publish."),
    ] = False,
    live: Live = False,
    out: Out = None,
    device: Device = None,
) -> None:
    """Build, and push the site to the gh-pages branch."""
    print_lines(publish_site(file, out, remote, device, ConsoleProgress(), replace, live))
