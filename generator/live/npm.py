"""Download of the two npm packages that run a model in a browser. The bundled lock file pins them."""

import shutil
import subprocess
import tempfile
from importlib.util import find_spec
from pathlib import Path

from generator.errors import GeneratorError, truncate_text
from generator.utils.files import compute_file_hash
from generator.utils.progress import Progress
from generator.utils.resources import TEMPLATE_DIRECTORY

BUNDLED_DIRECTORY = TEMPLATE_DIRECTORY / "live"
# The path under node_modules of each file that a site needs, by its name in the site.
_PACKAGE_FILE_PATHS = {
    "onnxruntime.js": "onnxruntime-web/dist/ort.wasm.bundle.min.mjs",
    "onnxruntime.wasm": "onnxruntime-web/dist/ort-wasm-simd-threaded.wasm",
    "tokenizers.js": "@huggingface/tokenizers/dist/tokenizers.min.mjs",
    "tokenizers-LICENSE.txt": "@huggingface/tokenizers/LICENSE",
}


def require_tools() -> None:
    """Raise GeneratorError, with installation advice, if onnx, onnxscript, npm or Node.js is missing."""
    missing_tools = []
    if not all(map(find_spec, ("onnx", "onnxscript"))):
        missing_tools.append("the extra attention-gallery[live] (`pip install onnx onnxscript` adds it)")
    if not all(map(shutil.which, ("npm", "node"))):
        missing_tools.append("Node.js with npm")
    if missing_tools:
        raise GeneratorError(f"`live` needs more than is installed; install {', and '.join(missing_tools)}")


def fetch_package_files(cache_directory: Path, progress: Progress) -> dict[str, bytes]:
    """Return the package files that a site needs, as {file name: content}.

    They are cached in `cache_directory`, whose other contents are deleted on a miss. Raises GeneratorError if
    `npm ci` fails.
    """
    directory = cache_directory / compute_file_hash(BUNDLED_DIRECTORY / "package-lock.json")[:24]
    if not all((directory / name).is_file() for name in _PACKAGE_FILE_PATHS):
        progress.log("Fetching onnxruntime-web and @huggingface/tokenizers with npm, this once")
        shutil.rmtree(cache_directory, ignore_errors=True)
        cache_directory.mkdir(parents=True)
        with tempfile.TemporaryDirectory(dir=cache_directory) as temporary_directory:
            _install_packages(Path(temporary_directory))
            directory.mkdir()
            for name, path in _PACKAGE_FILE_PATHS.items():
                Path(temporary_directory, "node_modules", path).replace(directory / name)
    license_file = BUNDLED_DIRECTORY / "onnxruntime-LICENSE.txt"  # the npm package omits its license
    return {
        file.name: file.read_bytes()
        for file in (license_file, *(directory / name for name in _PACKAGE_FILE_PATHS))
    }


def _install_packages(directory: Path) -> None:
    for name in ("package.json", "package-lock.json"):
        shutil.copyfile(BUNDLED_DIRECTORY / name, directory / name)
    command = [str(shutil.which("npm")), "ci", "--ignore-scripts", "--no-audit", "--no-fund"]
    result = subprocess.run(command, cwd=directory, capture_output=True, encoding="utf-8", errors="replace")
    if result.returncode:
        reason = truncate_text(" ".join(result.stderr.split()), 240)
        raise GeneratorError(f"`live` needs two packages, and `npm ci` could not fetch them: {reason}")
