"""A YAML parser whose nodes record their source location, and which recovers from common syntax errors.

A `Node` is a `ScalarNode` (a str), a `SequenceNode` (a list) or a `MappingNode` (a dict). Each has a
`SourceLocation`. Scalars are never converted to numbers or booleans.
"""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import yaml

from generator.errors import Diagnostic, truncate_text
from generator.gallery import yaml_error_location, yaml_error_recovery

MAX_NESTING_DEPTH = 20
MAX_SCALAR_LENGTH = 20_000
# MAX_NODE_COUNT and MAX_CHARACTER_COUNT apply after YAML aliases are expanded.
MAX_NODE_COUNT = 50_000
MAX_CHARACTER_COUNT = 2_000_000
MAX_REPAIR_COUNT = 25
# `read_nodes` parses the whole file again after each repair of a syntax error. To bound the time that takes,
# it stops before the total bytes parsed would exceed this limit, so a large file gets fewer repairs.
MAX_REPARSED_BYTES = 1_000_000

LINE_BREAK = re.compile("\r\n|[\n\r\x85\u2028\u2029]")
_LINE_PREFIX = re.compile(r"[\s-]*(?:[\w ,.-]{1,60}:\s*)?")
_NON_BREAKING_SPACES = str.maketrans("\u00a0\u2007\u202f\u3000", "    ")
_BULLET = re.compile(r"\s*[-–•]\s")
# Matches syntax that libyaml may accept where PyYAML does not: a tab, a byte order mark, a directive, and a #
# directly after a | or > header. A file with a match is parsed by PyYAML only.
_LIBYAML_DIFFERENCES = re.compile(r"[\t\ufeff]|^%|[|>][-+\d]*#", re.MULTILINE)
# Matches the header of a block scalar that keeps its trailing newlines (`|+` or `>+`), after any anchor or
# tag.
KEEP_HEADER = re.compile(r"(?:[&!]\S*\s+)*[|>]\d?\+")
_HASH_WITHOUT_SPACE = re.compile(r"\s+#\S")


class SourceLocation(NamedTuple):
    """Where a node starts: `line` is 1-based and `column` is 0-based.

    `is_flow_style` is true for a collection in brackets or braces, and for a scalar inside one.
    """

    line: int
    source: str  # the source text of the whole line
    is_flow_style: bool = False
    column: int = 0


class ScalarNode(str):
    """A YAML scalar, as a string with its source location."""

    location: SourceLocation
    # For an unquoted value, the rest of its last source line: spaces and any comment.
    trailing_text: str = ""
    lines: Sequence[str] = ()  # the source lines that the scalar spans
    # If `_replace_null` replaced a YAML null with this empty scalar, the null's spelling, such as `~`.
    null: str = ""
    # Whether the value ends in a newline that YAML added because it is a `|` or `>` block scalar.
    has_implicit_newline: bool = False


class SequenceNode(list["Node"]):
    """A YAML sequence, as a list with its source location."""

    location: SourceLocation


class MappingNode(dict[ScalarNode, "Node"]):
    """A YAML mapping, as a dict with its source location."""

    location: SourceLocation


Node = ScalarNode | SequenceNode | MappingNode


class _FatalParseError(Exception):
    """An error that stops parsing, with no attempt at recovery."""

    def __init__(self, line: int, message: str) -> None:
        self.diagnostic = Diagnostic(line, message)


def build_scalar(text: str, location: SourceLocation) -> ScalarNode:
    """Return a `ScalarNode` with the value `text` at `location`."""
    node = ScalarNode(text)
    node.location = location
    return node


def strip_implicit_newline(text: str) -> str:
    """Return `text` without the final newline that YAML adds to a block scalar. `|+` keeps its newlines."""
    return text.removesuffix("\n") if isinstance(text, ScalarNode) and text.has_implicit_newline else text


def read_nodes(content: bytes, diagnostics: list[Diagnostic]) -> Node | None:
    """Parse `content` and return its root node, or None if an error prevents that.

    Errors are appended to `diagnostics`. After a syntax error that has a known repair, the repaired text is
    parsed again, so that one run reports as many errors as possible.
    """
    try:
        lines = _decode_lines(content)
        for _ in range(max(1, min(MAX_REPAIR_COUNT, MAX_REPARSED_BYTES // (len(content) + 1)))):
            try:
                root = _compose_document(lines)
                return (
                    _NodeConverter(lines, diagnostics).convert(root)
                    if root
                    else build_scalar("", SourceLocation(1, ""))
                )
            except yaml.MarkedYAMLError as error:
                if not diagnostics and yaml_error_location.is_plain_text(lines):
                    raise _FatalParseError(1, yaml_error_location.NOT_A_LIST_MESSAGE) from None
                syntax_error = yaml_error_location.locate_error(lines, error)
                if diagnostic := _repair_line(lines, syntax_error):
                    diagnostics.append(diagnostic)
                    continue
                # Do not report this error if a line that may have caused it already has a diagnostic, because
                # both probably describe the same mistake.
                if not any(
                    diagnostic.line - 1 in syntax_error.candidate_indices for diagnostic in diagnostics
                ):
                    diagnostics.append(Diagnostic(syntax_error.line_index + 1, syntax_error.message))
                break
    except _FatalParseError as fatal_error:
        diagnostics.append(fatal_error.diagnostic)
    return None


def _decode_lines(content: bytes) -> list[str]:
    """Decode UTF-8 or UTF-16 `content` and return its lines, each passed through `normalize_spaces`."""
    try:
        text = yaml.reader.Reader(content).buffer.removesuffix("\0").removeprefix("\ufeff")
    except yaml.reader.ReaderError as error:
        line = content.count(b"\n", 0, error.position) + 1
        if error.encoding == "unicode" and error.character:
            raise _FatalParseError(line, f"remove the control character U+{error.character:04X}") from None
        raise _FatalParseError(
            line, "this file's encoding is not UTF-8; save it as plain text in UTF-8"
        ) from None
    return [normalize_spaces(line) for line in LINE_BREAK.split(text)]


def normalize_spaces(line: str) -> str:
    """Return `line` with ASCII spaces in its indent and key, and no trailing whitespace other than spaces.

    PyYAML treats a non-breaking space as a letter, even in an indent, and rejects a trailing tab.
    """
    stripped_line = line.rstrip()
    # Trailing spaces are preserved, because two of them are a line break in Markdown.
    line = line if line.rstrip(" ") == stripped_line else stripped_line
    return _LINE_PREFIX.sub(lambda match: match.group().translate(_NON_BREAKING_SPACES), line, count=1)


def _repair_line(lines: list[str], syntax_error: yaml_error_location.YamlSyntaxError) -> Diagnostic | None:
    """Repair the line of `syntax_error` in `lines` and return its diagnostic, or None if that fails."""
    candidates = [
        (index, yaml_error_recovery.repair_structure(lines[index]))
        for index in syntax_error.candidate_indices
    ]
    if syntax_error.unclosed_quote_reason:
        candidates.append(
            (
                syntax_error.line_index,
                yaml_error_recovery.repair_unclosed_quote(
                    lines[syntax_error.line_index], syntax_error.unclosed_quote_reason
                ),
            )
        )
    elif not yaml_error_location.has_continuation_line(lines, syntax_error.line_index):
        candidates.append(
            (
                syntax_error.line_index,
                yaml_error_recovery.repair_value(lines[syntax_error.line_index], syntax_error.column),
            )
        )
    for index, repair in candidates:
        if repair:
            lines[index] = repair.line
            return Diagnostic(index + 1, repair.message)
    return None


def _compose_document(lines: list[str]) -> yaml.Node | None:
    """Return the PyYAML node tree of `lines`, or None if the document is empty.

    libyaml is many times faster, so it is tried first. PyYAML's own parser is authoritative for errors and
    for syntax on which the two may differ.
    """
    text = "\n".join(lines)
    if yaml.__with_libyaml__ and not _LIBYAML_DIFFERENCES.search(text):
        with suppress(yaml.YAMLError, _FatalParseError):
            return _Composer(_LibyamlParser(text), text).get_single_node()
    return _Composer(_PythonParser(lines), text).get_single_node()


class _LibyamlParser:
    """A libyaml parser that raises YAMLError at a scalar that PyYAML might parse or locate differently."""

    def __init__(self, text: str) -> None:
        self._parser = parser = yaml.CBaseLoader(text)
        self.check_event, self.peek_event = parser.check_event, parser.peek_event
        self._flow_style_stack = [False]

    def get_event(self) -> Any:
        """Consume and return the next parser event."""
        event: Any = self._parser.get_event()
        is_one_line = event.start_mark.line == event.end_mark.line
        if isinstance(event, yaml.ScalarEvent):
            event.style = event.style or None
            is_ambiguous = not event.style and (
                not event.value or (self._flow_style_stack[-1] and "?" in event.value)
            )
            # Raising makes `_compose_document` fall back to `_PythonParser`. A multiline quoted scalar needs
            # that parser's check for an unclosed quote.
            if is_ambiguous or (event.style in ('"', "'") and not is_one_line):
                raise yaml.YAMLError
        elif isinstance(event, yaml.CollectionStartEvent):
            self._flow_style_stack.append(bool(event.flow_style))
        elif isinstance(event, yaml.CollectionEndEvent):
            self._flow_style_stack.pop()
        return event


class _PythonParser(yaml.BaseLoader):
    """PyYAML's parser, changed to fail at an unclosed quote instead of consuming the lines below it."""

    def __init__(self, lines: list[str]) -> None:
        super().__init__("\n".join(lines))
        self.lines = lines

    def scan_flow_scalar(self, style: str) -> Any:
        """Scan a quoted scalar.

        Raises MarkedYAMLError if the scalar spans a line that looks like an entry or a key, which indicates a
        missing closing quote.
        """
        start = self.get_mark()
        try:
            return super().scan_flow_scalar(style)
        finally:
            consumed_index = yaml_error_location.find_consumed_line(
                self.lines, start.line, self.line, {*self.indents, self.indent}
            )
            if consumed_index:
                message = f"{yaml_error_location.UNCLOSED_QUOTE_MESSAGE} before line {consumed_index + 1}"
                raise yaml.MarkedYAMLError(problem=message, problem_mark=start)


class _Composer(yaml.composer.Composer, yaml.resolver.BaseResolver):
    """A composer that enforces the size limits and rejects text that YAML reads as a tag or an anchor.

    Examples are `!important` and, if no alias refers to it, `&co`.
    """

    def __init__(self, parser: Any, text: str) -> None:
        yaml.composer.Composer.__init__(self)
        yaml.resolver.BaseResolver.__init__(self)
        self.check_event, self.peek_event = parser.check_event, parser.peek_event
        self.get_event = parser.get_event
        self.text = text
        self.depth = 0
        self.node_count = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Compose and return the next node, unless it exceeds a limit or has a rejected tag or anchor."""
        event = self.peek_event()
        self.node_count += 1
        _check_limits(event.start_mark.line + 1, self.depth, self.node_count)
        is_scalar = isinstance(event, yaml.ScalarEvent)
        unused_anchor = is_scalar and event.anchor and f"*{event.anchor}" not in self.text
        if unused_anchor or getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            raise yaml.MarkedYAMLError(problem="found a tag or an anchor", problem_mark=event.start_mark)
        self.depth += 1
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


def _check_limits(line: int, depth: int, node_count: int, character_count: int = 0) -> None:
    if depth > MAX_NESTING_DEPTH:
        raise _FatalParseError(
            line, f"this is nested more than {MAX_NESTING_DEPTH} levels deep, which is the limit"
        )
    if node_count > MAX_NODE_COUNT or character_count > MAX_CHARACTER_COUNT:
        raise _FatalParseError(
            line,
            f"with its aliases expanded, the file passes the limit of {MAX_NODE_COUNT:,} values "
            f"or {MAX_CHARACTER_COUNT:,} characters",
        )


class _NodeConverter:
    """Converts PyYAML nodes to `Node`s, and reports valid YAML that is probably unintended."""

    def __init__(self, lines: list[str], diagnostics: list[Diagnostic]) -> None:
        self.lines = lines
        self.diagnostics = diagnostics
        self.node_count = 0
        self.character_count = 0

    def convert(self, node: yaml.Node, depth: int = 0, is_in_flow: bool = False) -> Node:
        """Return `node` as a `Node`, with aliases expanded. `is_in_flow` is true inside a flow collection."""
        index = min(node.start_mark.line, len(self.lines) - 1)
        self.node_count += 1
        self.character_count += len(node.value)
        _check_limits(index + 1, depth, self.node_count, self.character_count)
        location = SourceLocation(index + 1, self.lines[index], is_in_flow, node.start_mark.column)
        if isinstance(node, yaml.ScalarNode):
            return self._convert_scalar(node, location)
        is_flow_style = bool(getattr(node, "flow_style", False))
        result: SequenceNode | MappingNode
        if isinstance(node, yaml.SequenceNode):
            result = SequenceNode(self.convert(item, depth + 1, is_flow_style) for item in node.value)
        else:
            result = self._convert_mapping(node, depth + 1, is_flow_style)
        result.location = location._replace(is_flow_style=is_flow_style)
        return result

    def _convert_mapping(self, node: yaml.Node, depth: int, is_flow_style: bool) -> MappingNode:
        fields, first_lines = MappingNode(), dict[str, int]()
        for key_node, value_node in node.value:
            key = self.convert(key_node, depth, is_flow_style)
            if not isinstance(key, ScalarNode):
                reason = "YAML reads the brackets here as a key"
                self._report_error(
                    key.location,
                    yaml_error_recovery.format_quoting_error(key.location.source, reason, whole_item=True),
                )
            elif key in fields:
                self._report_error(key.location, format_duplicate_key_error(key, first_lines[key]))
            else:
                fields[key] = _replace_null(key, self.convert(value_node, depth, is_flow_style))
                first_lines[key] = key.location.line
        return fields

    def _convert_scalar(self, node: yaml.ScalarNode, location: SourceLocation) -> ScalarNode:
        if (length := len(node.value)) > MAX_SCALAR_LENGTH:
            raise _FatalParseError(
                location.line, f"this text has {length:,} characters, and the limit is {MAX_SCALAR_LENGTH:,}"
            )
        try:
            # JSON escapes an emoji as a surrogate pair, which PyYAML leaves as two characters. A round trip
            # through UTF-16 combines them.
            value = node.value.encode("utf-16", "surrogatepass").decode("utf-16")
        except UnicodeDecodeError:
            raise _FatalParseError(
                location.line, "this \\u escape is half of a character; type the character"
            ) from None
        trailing_text = ""
        if node.style is None:
            for index in range(location.line, min(node.end_mark.line + 1, len(self.lines))):
                if _BULLET.match(self.lines[index]):
                    quoted_lines = yaml_error_location.format_source_lines(
                        self.lines, (location.line - 1, index)
                    )
                    message = f"YAML joins this line to the one above; line up the hyphen of {quoted_lines}"
                    self.diagnostics.append(Diagnostic(index + 1, message))
            end = node.end_mark
            end_location = SourceLocation(end.line + 1, self.lines[min(end.line, len(self.lines) - 1)])
            trailing_text = end_location.source[end.column :]
            if _HASH_WITHOUT_SPACE.match(trailing_text):
                self._report_truncating_hash(end_location, is_one_line=end_location.line == location.line)
                value += yaml_error_recovery.strip_comment(trailing_text)
            elif yaml_error_recovery.is_curly_quoted(value) and not location.is_flow_style:
                self._report_error(location, yaml_error_recovery.repair_curly_quotes(location.source).message)
            elif yaml_error_recovery.is_curly_quoted(value):
                self._report_error(
                    location,
                    f"YAML does not know curly quotes; write {yaml_error_recovery.quote_scalar(value[1:-1])}",
                )
        text = build_scalar(value, location)
        text.trailing_text = trailing_text
        if node.style in ("|", ">") and not KEEP_HEADER.match(location.source, location.column):
            text.has_implicit_newline = value.endswith("\n")
        text.lines = self.lines[location.line - 1 : node.end_mark.line + 1]
        return text

    def _report_truncating_hash(self, location: SourceLocation, is_one_line: bool) -> None:
        """Report a ` #` with no space after it, as in `the #2`: it is probably text, but starts a comment."""
        reason = "YAML would cut this at the # (a comment needs a space after its #)"
        repair = yaml_error_recovery.repair_by_quoting(location.source, reason) if is_one_line else None
        self._report_error(
            location, repair.message if repair else f"{reason}; put quotes around a value that has one"
        )

    def _report_error(self, location: SourceLocation, message: str) -> None:
        self.diagnostics.append(Diagnostic(location.line, message))


def _replace_null(key: ScalarNode, value: Node) -> Node:
    """Return an empty scalar if `value` is an unquoted YAML null (`null` or `~`), and otherwise `value`.

    If `key` requires a value, the null is kept as literal text. Such keys are `text` and head names such as
    `L3H1`, which are recognized by containing a digit.
    """
    if (
        value not in ("null", "Null", "NULL", "~")
        or normalize_key(key) == "text"
        or any(map(str.isdigit, key))
    ):
        return value
    if not value.location.source.startswith(str(value), value.location.column):
        return value
    empty_node = build_scalar("", value.location)
    empty_node.null = str(value)
    return empty_node


def normalize_key(key: str) -> str:
    """Return `key` in lowercase with underscores: `Top-K` becomes `top_k`."""
    return key.strip().lower().replace("-", "_").replace(" ", "_")


def get_child(fields: Mapping[ScalarNode, Node], name: str) -> Node | None:
    """Return the value in `fields` whose normalized key is `name`, or None."""
    return next((value for key, value in fields.items() if normalize_key(key) == name), None)


def format_duplicate_key_error(key: str, first_line: int) -> str:
    """Return the error message for a `key` that already occurs on `first_line`."""
    advice = "join them"
    if normalize_key(key) in ("text", "id"):
        advice = "a new entry starts with a hyphen"
    elif any(map(str.isdigit, key)):
        advice = "name the head once, with a list of notes"
    return f"`{truncate_text(key)}` is also on line {first_line}, and YAML would keep only one; {advice}"
