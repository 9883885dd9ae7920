"""The `attention-gallery study` command."""

from pathlib import Path
from typing import Annotated

import typer

from generator.commands.console import ConsoleProgress, print_lines
from generator.commands.options import Device, Force, Model, Revision, create_path_option
from generator.datatypes.model_info import DEFAULT_MODEL
from generator.errors import GeneratorError
lazy from generator.commands import report
lazy from generator.model.source import resolve_model_source
lazy from generator.study.runner import StudyPlan, run_study


def study(
    out: Annotated[Path, create_path_option("FILE", "The study file to write.")],
    model: Model = DEFAULT_MODEL,
    revision: Revision = None,
    text: Annotated[list[Path] | None, create_path_option("PATH", "Plain text.")] = None,
    treebank: Annotated[list[Path] | None, create_path_option("PATH", "CoNLL-U or CoNLL-X.")] = None,
    coref: Annotated[list[Path] | None, create_path_option("PATH", "CoNLL-U with CorefUD's Entity=.")] = None,
    probes: Annotated[bool, typer.Option("--probes", help="Also train parsers on each treebank.")] = False,
    examples: Annotated[
        bool, typer.Option("--examples", help="Keep sentences of the treebank, to show on head pages.")
    ] = False,
    limit: Annotated[int | None, typer.Option(min=1, help="Sample this many inputs of each corpus.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**32 - 1, help="The random seed.")] = 0,
    device: Device = None,
    force: Force = False,
) -> None:
    """Measure every head on corpora, and write a study file.

    Each --text, --treebank or --coref names one corpus, as a file or a directory, and may be repeated.
    """
    if not (text or treebank or coref):
        raise GeneratorError("name at least one corpus, with --text, --treebank or --coref")
    plan = StudyPlan(
        model=resolve_model_source(model, revision),
        texts=text or (),
        treebanks=treebank or (),
        corefs=coref or (),
        probes=probes,
        limit=limit,
        seed=seed,
        examples=examples,
    )
    print_lines(report.format_study(run_study(plan, out, device, ConsoleProgress(), force)))
    print(f"Wrote {out}. Name it under `study:` in a gallery file.")
