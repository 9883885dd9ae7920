"""Splits a lesson's YAML front matter from its body. Only `title` is used; nothing else is published."""

import re
from typing import NamedTuple

from markdown_it import MarkdownIt
from mdit_py_plugins.front_matter import front_matter_plugin
lazy import yaml

_LEADING_COMMENTS = re.compile(r"(?:\s*<!--(?:(?!-->).)*+-->)*+\n*", re.DOTALL)
_TOML_DELIMITER = re.compile(r"^\+\+\+[ \t]*$", re.MULTILINE)
_KEY_WITHOUT_SPACE = re.compile(r"\s*[\w-]+:(?!//)\S")


class SplitLesson(NamedTuple):
    """A lesson's front matter title (empty if there is none), its body, and warnings."""

    title: str
    # The lesson's text with blank lines in place of the front matter, so that line numbers are unchanged.
    body: str
    warnings: list[tuple[int, str]]  # (line, message)


def split_front_matter(text: str) -> SplitLesson:
    """Split `text`, whose newlines must be normalized, into its title and body.

    If the text between the opening `---` lines parses as a YAML scalar or list, it is not front matter. It
    stays in the body, as Markdown between two horizontal rules.
    """
    source = _LEADING_COMMENTS.sub("", text, count=1)
    is_toml = bool(_TOML_DELIMITER.match(source))
    leading_line_count = text.count("\n") - source.count("\n")
    if is_toml:
        source = _TOML_DELIMITER.sub("---", source, count=2)
    tokens = MarkdownIt("zero").use(front_matter_plugin).parse(source) if source.startswith("---") else []
    if not tokens or tokens[0].type != "front_matter" or not tokens[0].map:
        return SplitLesson("", text, [])
    line_count = tokens[0].map[1]
    body = "\n" * (leading_line_count + line_count) + "\n".join(source.split("\n")[line_count:])

    def ignore_front_matter(line_index: int, reason: str) -> SplitLesson:
        return SplitLesson(
            "", body, [(leading_line_count + line_index + 2, f"the front matter is ignored: {reason}")]
        )

    if is_toml:
        return ignore_front_matter(-1, "it is TOML; write YAML between `---` lines")
    try:
        # Unlike `yaml.safe_load`, `yaml.compose` keeps a title such as 1.10 or `No` as the typed string, and
        # does not expand aliases.
        root = yaml.compose(tokens[0].content, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        return ignore_front_matter(
            error.problem_mark.line if error.problem_mark else 0, f"invalid YAML ({error.problem})"
        )
    except yaml.YAMLError, RecursionError, ValueError:
        return ignore_front_matter(0, "invalid YAML")
    if isinstance(root, yaml.ScalarNode) and _KEY_WITHOUT_SPACE.match(tokens[0].content):
        return ignore_front_matter(0, "a key needs a space after its colon")
    if root is not None and not isinstance(root, yaml.MappingNode):
        return SplitLesson("", text, [])
    title = next((value for key, value in root.value if key.value == "title"), None) if root else None
    if title is None or title.tag == "tag:yaml.org,2002:null":
        return SplitLesson("", body, [])
    if not isinstance(title, yaml.ScalarNode):
        return ignore_front_matter(title.start_mark.line, "`title` must be a string; put it in quotes")
    # Front matter written as JSON escapes a character above U+FFFF as a surrogate pair. PyYAML leaves the two
    # surrogates separate, so join them by a round trip through UTF-16.
    decoded = title.value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return SplitLesson(" ".join(decoded.split()), body, [])
