"""Readers of the files that `export` writes, and the `Job` that tests pass to `write_export`."""

from markdown_it import MarkdownIt

from generator.site.export.directory import MANIFEST_FILE_NAME
from generator.utils.output_policy import Job

from helpers.built_site import read_file_tree

EXPORT_JOB = Job("export")


def render_commonmark(markdown):
    """Return `markdown` as HTML, by CommonMark with GitHub's tables and strikethrough."""
    return MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(markdown)


def read_exported_files(output_directory):
    """Return {relative path: bytes} for each file in `output_directory` except the export's manifest."""
    return {
        path: content
        for path, content in read_file_tree(output_directory).items()
        if path != MANIFEST_FILE_NAME
    }
