"""The `attention-gallery serve` command."""

from typing import Annotated

import typer

from generator.commands.console import ConsoleProgress
from generator.commands.options import DEFAULT_GALLERY_FILE, Device, File, Out
from generator.utils.files import remove_stale_temporary_files
lazy from generator.preview.watcher import run_preview


def serve(
    file: File = DEFAULT_GALLERY_FILE,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")] = 8000,
    out: Out = None,
    device: Device = None,
) -> None:
    """Preview on 127.0.0.1, and rebuild and reload on save."""
    # A preview that was killed while saving the gallery file may have left a temporary file.
    remove_stale_temporary_files(file.resolve().parent)
    run_preview(file, out, port, device, ConsoleProgress())
