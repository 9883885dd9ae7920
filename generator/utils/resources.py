"""The paths of the data files and templates that ship with the program."""

from pathlib import Path

PACKAGE_DIRECTORY = Path(__file__).parent.parent
DEFAULT_FONT = PACKAGE_DIRECTORY / "data" / "DejaVuSans.ttf"
REFERENCE_SENTENCES = PACKAGE_DIRECTORY / "data" / "reference-sentences.txt"
DEFAULT_REFERENCE = PACKAGE_DIRECTORY / "data" / "bert-base-uncased.reference.json.gz"
DEFAULT_STUDY = PACKAGE_DIRECTORY / "data" / "bert-base-uncased.study.json"
# A wheel carries the templates inside the package; a checkout has them beside it.
TEMPLATE_DIRECTORY = (
    PACKAGE_DIRECTORY / "templates"
    if (PACKAGE_DIRECTORY / "templates").is_dir()
    else PACKAGE_DIRECTORY.parent / "templates"
)
