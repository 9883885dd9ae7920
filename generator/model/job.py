"""Construction of the `Job` for a command that runs a model.

A `Job` names a command and its input files, so that `utils.output_policy` can decide whether the command may
overwrite an output file.
"""

from collections.abc import Iterable
from pathlib import Path

from generator.model.source import DirectoryModel, ModelSource
from generator.utils.output_policy import Job, format_job_name


def create_model_job(
    arguments: Iterable[str | Path],
    model: ModelSource,
    output_directory: Path,
    input_files: Iterable[Path] = (),
    overwrite: bool = False,
) -> Job:
    """Return the job of a command's `arguments`, adding `model` to its name and to its input files."""
    model_arguments: list[str | Path]
    if isinstance(model, DirectoryModel):
        # The job name has the model's path, not only its name, because the checkpoints of two training runs
        # often have the same directory name.
        model_arguments, model_files = ["--model", model.directory], model.list_files()
    else:
        model_arguments, model_files = (
            [*model.options],
            list(model.get_cache_directory().glob("snapshots/*/*")),
        )
    name = format_job_name([*arguments, *model_arguments], output_directory)
    return Job(name, [*input_files, *model_files], overwrite)
