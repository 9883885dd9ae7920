"""Validation of the images that lessons reference."""

import io
import re
import warnings
from xml.parsers import expat

lazy from PIL import Image

from generator.site.graphics.image_metadata import ORIENTATION_TAG, SVG_NAMESPACE, is_xml, strip_metadata

MAX_PIXEL_COUNT = 50_000_000

_SUFFIXES = {"PNG": ".png", "JPEG": ".jpg", "MPO": ".jpg", "GIF": ".gif", "WEBP": ".webp"}
_INVALID_IMAGE_MESSAGE = "it is not a whole PNG, JPEG, GIF, WebP or SVG image"
_TRANSPOSED_ORIENTATIONS = (5, 6, 7, 8)  # Exif orientations that swap width and height

_ACTIVE_NAMESPACES = ("http://www.w3.org/1999/xhtml", "http://www.w3.org/1998/Math/MathML")
_ALLOWED_SVG_TAG = re.compile(
    "svg|g|a|defs|symbol|use|switch|title|desc|metadata|style|image|path|rect|circle|ellipse|line|polyline"
    "|polygon|text|tspan|textPath|marker|pattern|clipPath|mask|linearGradient|radialGradient|stop|filter"
    "|fe[A-Z][A-Za-z]+"
)
_INTERNAL_URL_PATTERN = r"#|data:(?:image/(?:png|jpe?g|gif|webp)|font/|application/(?:x-)?font-)"
# Matches CSS that can make a network request. Any backslash matches too, because a CSS escape sequence could
# disguise `url(` or `@import`.
_EXTERNAL_CSS_REFERENCE = re.compile(
    rf"""\\|@import|(?:image-set|image|src)\(|url\((?!\s*["']?(?:{_INTERNAL_URL_PATTERN}))""", re.IGNORECASE
)


def prepare_image(content: bytes) -> tuple[bytes, str, tuple[int, int] | None]:
    """Return (`content` without metadata, file suffix, (width, height) or None for an SVG).

    Raises ValueError if `identify_image` rejects `content`, or if its metadata cannot be removed.
    """
    identify_image(content)  # validate first, since `strip_metadata` assumes a valid image
    stripped = strip_metadata(content)
    return stripped, *identify_image(stripped)


def identify_image(content: bytes) -> tuple[str, tuple[int, int] | None]:
    """Return the file suffix and the displayed (width, height) of `content`; the size is None for an SVG.

    Raises ValueError if it is malformed, too large, in an unsupported format, or an unsafe SVG.
    """
    if is_xml(content):
        _validate_svg(content)
        return ".svg", None
    formats = ["PNG", "JPEG", "GIF", "WEBP"]
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(io.BytesIO(content), formats=formats) as image,
        ):
            image_format, (width, height) = image.format or "", image.size
            # Chromium ignores the Exif orientation of a WebP, so it displays one at its stored size.
            has_exif = image_format != "WEBP" and "exif" in image.info
            is_transposed = has_exif and image.getexif().get(ORIENTATION_TAG) in _TRANSPOSED_ORIENTATIONS
            image.verify()
    except OSError, SyntaxError, ValueError, IndexError, Image.DecompressionBombError:
        raise ValueError(_INVALID_IMAGE_MESSAGE) from None
    if width * height > MAX_PIXEL_COUNT:
        raise ValueError(f"it has {width * height:,} pixels, and the limit is {MAX_PIXEL_COUNT:,}")
    return _SUFFIXES[image_format], (height, width) if is_transposed else (width, height)


def _validate_svg(content: bytes) -> None:
    """Raise ValueError unless `content` is an SVG without scripts or external references.

    An SVG opened by its own URL is a document on the site's origin, which could run scripts and make
    requests.
    """
    open_tags: list[str] = []
    styles: list[str] = []

    def reject(description: str) -> None:
        raise ValueError(f"this SVG holds {description}; save it as a plain drawing, or as a PNG")

    def handle_start_tag(name: str, attributes: dict[str, str]) -> None:
        namespace, _, tag = name.rpartition(" ")
        if not open_tags and (namespace, tag) != (SVG_NAMESPACE, "svg"):
            raise ValueError(_INVALID_IMAGE_MESSAGE)
        if namespace in _ACTIVE_NAMESPACES or (
            namespace == SVG_NAMESPACE and not _ALLOWED_SVG_TAG.fullmatch(tag)
        ):
            reject(f"a <{tag}>")
        # A child element could split a keyword such as `@import`, and so hide it from
        # `_EXTERNAL_CSS_REFERENCE`.
        if open_tags[-1:] == ["style"]:
            reject("an element inside its <style>")
        open_tags.append(tag)
        for key, value in attributes.items():
            attribute = key.rpartition(" ")[2].lower()
            if attribute.startswith("on") and attribute == key.lower() and namespace == SVG_NAMESPACE:
                reject("a script")
            if attribute in ("href", "ping") and not re.match(_INTERNAL_URL_PATTERN, value):
                reject("an external URL")
            # Attribute values are checked as CSS, since `fill` and others can hold `url(...)`. The exceptions
            # are aria-*, data-* and namespaced attributes (which have a space in `key`): browsers never parse
            # those as CSS, and editors store file names in them.
            if " " not in key and not key.startswith(("aria-", "data-")):
                styles.append(f" {value} ")

    def handle_text(data: str) -> None:
        if open_tags[-1:] == ["style"]:
            styles.append(data)

    def handle_instruction(target: str, _data: str) -> None:
        if target != "xpacket":  # <?xpacket?> is harmless: it only delimits XMP metadata
            reject(f"<?{target}?>")

    parser = expat.ParserCreate(namespace_separator=" ")
    parser.StartElementHandler = handle_start_tag
    parser.EndElementHandler = lambda _name: open_tags.pop()
    parser.CharacterDataHandler = handle_text
    parser.EntityDeclHandler = lambda *_: reject("entities of its own")
    parser.AttlistDeclHandler = lambda *_: reject("default attributes")
    parser.ProcessingInstructionHandler = handle_instruction
    try:
        parser.Parse(content, True)
    except expat.ExpatError, LookupError:
        raise ValueError(_INVALID_IMAGE_MESSAGE) from None
    if _EXTERNAL_CSS_REFERENCE.search("".join(styles)):
        reject("an external URL")
