"""The source text of a YAML file, with the offsets of each value.

A `Document` has a tree of `Span`s, one per value, which a `NodePath` addresses. A `Splice` is a text
replacement that produces a new `Document`. `EditRejectedError` is the error for an edit that cannot be made.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, NamedTuple

import yaml

from generator.errors import GeneratorError
from generator.gallery.yaml_parser import KEEP_HEADER, LINE_BREAK, normalize_key, normalize_spaces

NodePath = tuple[int, ...]  # the child index at each level, starting from the root

_BLANK_LINE = re.compile(r" *\n")
_HYPHEN_PREFIX = re.compile(r"(?:\s|#.*|&\S+)*")


class EditRejectedError(GeneratorError):
    """An edit is invalid or cannot be made safely. The message gives the reason."""


@dataclass(eq=False)
class Span:
    """One YAML value. `start`, `end` and `prefix_start` are character offsets into `Document.text`."""

    kind: Literal["scalar", "sequence", "mapping"]
    start: int
    end: int
    prefix_start: int  # the offset of the value's mapping key or list hyphen, or `start` if it has neither
    path: NodePath
    parent: Span | None = field(repr=False)
    key: str = ""
    style: str = ""  # a scalar's quote character, `|` or `>`; empty for a plain scalar
    is_flow_style: bool = False
    read_only_reason: str = ""  # why the value cannot be edited; empty if it can
    children: list[Span] = field(default_factory=list)

    @property
    def is_in_flow_collection(self) -> bool:
        """Whether the parent is a collection in brackets or braces."""
        return self.parent is not None and self.parent.is_flow_style

    @property
    def is_block_scalar(self) -> bool:
        """Whether this is a `|` or `>` scalar."""
        return self.style in ("|", ">")

    def get_child(self, name: str) -> Span | None:
        """Return the child whose normalized key is `name`, or None."""
        return next((child for child in self.children if normalize_key(child.key) == name), None)

    def require_editable(self) -> Span:
        """Return this span. Raises `EditRejectedError` if it has a `read_only_reason`."""
        if self.read_only_reason:
            raise EditRejectedError(f"{self.read_only_reason}; make this change in your editor")
        return self

    def walk(self) -> Iterator[Span]:
        """Yield this span and its descendants in source order."""
        yield self
        for child in self.children:
            yield from child.walk()


class Splice(NamedTuple):
    """A replacement of the characters from `start` up to `end` with `text`."""

    start: int
    end: int
    text: str = ""  # lines end in \n, which `apply_splices` converts to the file's line ending


@dataclass(frozen=True)
class Document:
    """An immutable YAML file. `source` is its exact decoded text, without the byte order mark."""

    source: str
    encoding: str
    byte_order_mark: str

    @classmethod
    def from_bytes(cls, content: bytes) -> Document:
        """Decode `content`, recording its encoding and byte order mark so that `bytes()` restores them."""
        encoding = yaml.reader.Reader(content).encoding
        text = content.decode(encoding)
        source = text.removeprefix("\ufeff")
        return cls(source, encoding, text.removesuffix(source))

    def __bytes__(self) -> bytes:
        return (self.byte_order_mark + self.source).encode(self.encoding)

    @cached_property
    def text(self) -> str:
        """`source` with spaces and line endings normalized as the loader does.

        Each line is padded with spaces to its original length, so an offset is valid in both strings.
        """
        lines, ends = LINE_BREAK.split(self.source), [*LINE_BREAK.findall(self.source), ""]
        return "".join(
            normalize_spaces(line).ljust(len(line)) + ("\n".rjust(len(end)) if end else "")
            for line, end in zip(lines, ends, strict=True)
        )

    @cached_property
    def root(self) -> Span:
        """The span of the top-level value."""
        return _SpanParser(self.text).parse_root()

    def get_span(self, path: NodePath) -> Span:
        """Return the span at `path`."""
        span = self.root
        for child_index in path:
            span = span.children[child_index]
        return span

    def get_line_start(self, offset: int) -> int:
        """Return the offset of the start of the line that contains `offset`."""
        return self.text.rfind("\n", 0, offset) + 1

    def get_line_end(self, offset: int) -> int:
        """Return the offset of the line break after `offset`, or the end of the text."""
        line_break = LINE_BREAK.search(self.source, offset)
        return line_break.start() if line_break else len(self.source)

    def get_next_line_start(self, offset: int) -> int:
        """Return the offset of the start of the line after `offset`, or the end of the text."""
        return self.text.find("\n", offset) + 1 or len(self.text)

    def get_column(self, offset: int) -> int:
        """Return the 0-based column of `offset`."""
        return offset - self.get_line_start(offset)

    def is_first_on_line(self, offset: int) -> bool:
        """Return whether only whitespace precedes `offset` on its line."""
        return not self.text[self.get_line_start(offset) : offset].strip()

    def ends_with_keep_scalar(self, span: Span) -> bool:
        """Return whether `span` ends with a `|+` or `>+` scalar, which includes trailing blank lines."""
        *_, last = span.walk()
        return last.is_block_scalar and KEEP_HEADER.match(self.text, last.start) is not None

    def skip_blank_lines(self, offset: int) -> int:
        """Return the start of the last consecutive blank line below the line that contains `offset`.

        If the next line is not blank, return `offset`.
        """
        while blank_line := _BLANK_LINE.match(self.text, self.get_next_line_start(offset)):
            offset = blank_line.start()
        return offset

    def find_value_end(self, span: Span) -> int:
        """Return an offset on the last line of `span`, counting the blank lines of a `|+` or `>+` scalar."""
        return self.skip_blank_lines(span.end) if self.ends_with_keep_scalar(span) else span.end

    def find_comments(self, start: int, end: int) -> list[tuple[int, int]]:
        """Return the (start, end) offsets of each comment that starts between `start` and `end`."""
        scalar_ranges = [
            (self.get_line_end(span.start) if span.is_block_scalar else span.start, span.end)
            for span in self.root.walk()
            if span.kind == "scalar" and span.end > start and span.start < end
        ]
        comment_ranges: list[tuple[int, int]] = []
        for hash_match in re.compile(r"(?<![^\s,\[{])#").finditer(self.text, start, end):
            if not any(
                range_start <= hash_match.start() < range_end
                for range_start, range_end in scalar_ranges + comment_ranges[-1:]
            ):
                comment_ranges.append((hash_match.start(), self.get_line_end(hash_match.start())))
        return comment_ranges

    def apply_splices(self, *splices: Splice) -> Document:
        """Return a copy with `splices` applied. Splices with the same start appear in argument order.

        Inserted lines use the line ending of the preceding line.
        """
        source = self.source
        for start, end, text in sorted(splices, key=lambda splice: splice.start)[::-1]:
            line_endings = re.findall(
                "\r\n|[\r\n]", self.source[: self.get_next_line_start(max(0, start - 1))]
            )
            source = (
                source[:start] + text.replace("\n", line_endings[-1] if line_endings else "\n") + source[end:]
            )
        return replace(self, source=source)


def _format_read_only_reason(event: Any, construct: str) -> str:
    return f"line {event.start_mark.line + 1} has {construct}"


def _is_collection_end(event: Any) -> bool:
    return isinstance(event, yaml.CollectionEndEvent)


class _SpanParser:
    """Builds the `Span` tree of a text from YAML parser events."""

    def __init__(self, text: str) -> None:
        self.text = text
        # An edit may parse the file several times, so use libyaml, which is much faster, if it is available.
        self.events: Iterator[Any] = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))

    def parse_root(self) -> Span:
        """Return the span of the top-level value, with its descendants."""
        return self._parse_span(
            next(event for event in self.events if isinstance(event, yaml.NodeEvent)), None
        )

    def _parse_span(self, event: Any, parent: Span | None, key: Any = None) -> Span:
        """Consume the events of the value that starts with `event`, and return the value's span.

        If the value is in a mapping, `key` is the parser event of its key.
        """
        start, end = event.start_mark.index, event.end_mark.index
        span = Span(
            kind="scalar",
            start=start,
            end=end,
            prefix_start=start,
            path=(*parent.path, len(parent.children)) if parent else (),
            parent=parent,
        )
        if key:
            span.key, span.prefix_start = getattr(key, "value", ""), key.start_mark.index
        elif parent and not parent.is_flow_style:
            gap = _HYPHEN_PREFIX.match(
                self.text, parent.children[-1].end if parent.children else parent.start
            )
            span.prefix_start = gap.end() if gap else start
        for anchor_event in filter(lambda candidate: candidate and candidate.anchor, (key, event)):
            anchor_prefix = "alias `*" if isinstance(anchor_event, yaml.AliasEvent) else "anchor `&"
            span.read_only_reason = _format_read_only_reason(
                anchor_event,
                f"the {anchor_prefix}{anchor_event.anchor}`, which shares its text with another value",
            )
        if parent and key and self.text.endswith("? ", 0, span.prefix_start):
            parent.read_only_reason = _format_read_only_reason(key, "a key that is marked with `?`")
        if isinstance(event, yaml.MappingStartEvent) and event.flow_style and self.text[end - 1] != "{":
            span.read_only_reason = _format_read_only_reason(
                event, "a key in square brackets, with no braces around it"
            )
        if isinstance(event, yaml.ScalarEvent):
            span.style = event.style or ""
            span.end = start + len(self.text[start:end].rstrip())
        elif isinstance(event, yaml.CollectionStartEvent):
            span.kind = "sequence" if isinstance(event, yaml.SequenceStartEvent) else "mapping"
            span.is_flow_style = bool(event.flow_style)
            while not _is_collection_end(child_event := next(self.events)):
                value, key_event = (
                    (next(self.events), child_event) if span.kind == "mapping" else (child_event, None)
                )
                span.children.append(self._parse_span(value, span, key_event))
            span.end = child_event.end_mark.index if span.is_flow_style else span.children[-1].end
        return span
