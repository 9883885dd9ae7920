"""Lossless removal of metadata from image files.

Each function copies an allowlist of container segments byte for byte, so no pixel data is re-encoded. Color
information, animation and the Exif orientation are kept. Bytes after the end marker are dropped, since phones
append further images and videos there.
"""

import base64
import re
import struct
import warnings
import zlib
from urllib.parse import unquote_to_bytes
from xml.dom import XML_NAMESPACE, XMLNS_NAMESPACE, minidom

lazy from PIL import Image

SVG_NAMESPACE = "http://www.w3.org/2000/svg"
ORIENTATION_TAG = 0x0112

_EXIF_PREFIX = b"Exif\0\0"
# Matches a JPEG segment marker. It skips FF 00 and the restart markers FF D0 to FF D7, because those also
# occur inside the compressed pixel data.
_JPEG_MARKER = re.compile(rb"\xff[^\x00\x01\xd0-\xd7\xff]")
_JPEG_COLOR_SEGMENTS = {0xE2: b"ICC_PROFILE\0", 0xEE: b"Adobe"}
_PNG_CHUNKS = {
    *(b"IHDR", b"PLTE", b"IDAT", b"IEND", b"tRNS", b"bKGD", b"pHYs", b"acTL", b"fcTL", b"fdAT"),
    *(b"iCCP", b"sRGB", b"gAMA", b"cHRM", b"sBIT", b"cICP", b"mDCV", b"cLLI"),
}
_WEBP_CHUNKS = {b"VP8X", b"VP8 ", b"VP8L", b"ALPH", b"ANIM", b"ANMF", b"ICCP"}
_WEBP_EXIF_FLAG, _WEBP_XMP_FLAG = 0x08, 0x04
# The GIF application extensions to keep: two that store an animation's loop count, and the ICC color profile.
_GIF_APPLICATIONS = (b"NETSCAPE2.0", b"ANIMEXTS1.0", b"ICCRGBG1012")
_SVG_ATTRIBUTE_NAMESPACES = (None, XML_NAMESPACE, XMLNS_NAMESPACE, "http://www.w3.org/1999/xlink")
_DATA_URL = re.compile(r"data:(image/(?:png|jpe?g|gif|webp))([^,]{0,100}),([^\"')]*)", re.IGNORECASE)


def strip_metadata(content: bytes) -> bytes:
    """Return a PNG, JPEG, GIF, WebP or SVG file without metadata. Raise ValueError if it is malformed."""
    try:
        return _strip_svg(content) if is_xml(content) else _strip_raster(content)
    except IndexError, struct.error, RecursionError:
        raise ValueError("the file is malformed, so its metadata cannot be removed") from None


def is_xml(content: bytes) -> bool:
    """Return whether `content` starts with "<", after any UTF-8 byte order mark and whitespace."""
    return content.lstrip(b"\xef\xbb\xbf \t\r\n").startswith(b"<")


def _strip_raster(content: bytes) -> bytes:
    strippers = {b"\xff\xd8": _strip_jpeg, b"\x89PNG": _strip_png, b"GIF8": _strip_gif, b"RIFF": _strip_webp}
    for signature, strip in strippers.items():
        if content.startswith(signature):
            return strip(content)
    raise ValueError("it embeds an image that is not a PNG, JPEG, GIF or WebP")


def _reduce_exif(payload: bytes) -> bytes:
    """Return TIFF data with only the orientation tag of the Exif `payload`.

    Returns b"" if the tag is missing, invalid or 1, the default, which means no rotation or mirroring.
    """
    exif = Image.Exif()
    try:
        with warnings.catch_warnings(action="ignore"):
            exif.load(payload)
            orientation = exif.get(ORIENTATION_TAG)
    # Browsers ignore corrupt Exif data too, so dropping it does not change how the image looks.
    except SyntaxError, ValueError, OSError, struct.error:
        return b""
    if not isinstance(orientation, int) or not 2 <= orientation <= 8:
        return b""
    reduced = Image.Exif()
    reduced[ORIENTATION_TAG] = orientation
    return reduced.tobytes().removeprefix(_EXIF_PREFIX)


def _strip_jpeg(content: bytes) -> bytes:
    def encode_segment(marker: int, payload: bytes) -> bytes:
        return struct.pack(">BBH", 0xFF, marker, len(payload) + 2) + payload

    segments, offset = [content[:2]], 2
    while (match := _JPEG_MARKER.search(content, offset)) and (marker := match[0][1]) != 0xD9:
        (length,) = struct.unpack_from(">H", content, match.end())
        offset = match.end() + length
        payload = content[match.end() + 2 : offset]
        if marker == 0xDA:  # start of scan: the entropy-coded data runs to the next marker
            next_marker = _JPEG_MARKER.search(content, offset)
            offset = next_marker.start() if next_marker else len(content)
        if marker == 0xE0 and payload.startswith(b"JFIF\0"):
            # Keep the JFIF header, but drop its embedded thumbnail by setting the size to 0 x 0 pixels.
            segments.append(encode_segment(marker, payload[:12] + b"\0\0"))
        elif marker == 0xE1 and payload.startswith(_EXIF_PREFIX):
            if exif := _reduce_exif(payload):
                segments.append(encode_segment(marker, _EXIF_PREFIX + exif))
        elif marker < 0xE0 or payload.startswith(_JPEG_COLOR_SEGMENTS.get(marker, ())):
            segments.append(content[match.start() : offset])
    return b"".join(segments) + b"\xff\xd9"


def _strip_png(content: bytes) -> bytes:
    chunks, offset, chunk_type = [content[:8]], 8, b""
    while chunk_type != b"IEND":
        length, chunk_type = struct.unpack_from(">I4s", content, offset)
        chunk = content[offset : offset + length + 12]
        offset += length + 12
        if chunk_type in _PNG_CHUNKS:
            chunks.append(chunk)
        elif chunk_type == b"eXIf" and (exif := _reduce_exif(chunk[8:-4])):
            body = chunk_type + exif
            chunks.append(len(exif).to_bytes(4) + body + zlib.crc32(body).to_bytes(4))
    return b"".join(chunks)


def _strip_webp(content: bytes) -> bytes:
    chunks: list[tuple[bytes, bytes]] = []
    offset, end = 12, min(len(content), 8 + int.from_bytes(content[4:8], "little"))
    while offset < end:
        chunk_type, length = struct.unpack_from("<4sI", content, offset)
        payload = content[offset + 8 : offset + 8 + length]
        offset += 8 + length + length % 2
        if chunk_type in _WEBP_CHUNKS or (chunk_type == b"EXIF" and (payload := _reduce_exif(payload))):
            chunks.append((chunk_type, payload))
    if chunks[0][0] == b"VP8X":
        header = bytearray(chunks[0][1])
        header[0] &= ~(_WEBP_XMP_FLAG | (0 if b"EXIF" in dict(chunks) else _WEBP_EXIF_FLAG))
        chunks[0] = (b"VP8X", bytes(header))
    body = b"".join(
        struct.pack("<4sI", name, len(data)) + data + bytes(len(data) % 2) for name, data in chunks
    )
    return struct.pack("<4sI4s", b"RIFF", len(body) + 4, b"WEBP") + body


def _strip_gif(content: bytes) -> bytes:
    def get_palette_size(flags: int) -> int:
        return 6 << (flags & 7) if flags & 0x80 else 0

    offset = 13 + get_palette_size(content[10])
    blocks = [content[:offset]]
    while offset < len(content) and (introducer := content[offset]) != 0x3B:
        start = offset
        if introducer == 0x2C:  # an image descriptor, which starts a frame
            is_allowed = True
            offset += 11 + get_palette_size(content[offset + 9])
        elif introducer == 0x21:  # an extension block; label 0xF9 holds a frame's delay and transparency
            label = content[offset + 1]
            is_allowed = label == 0xF9 or (
                label == 0xFF and content.startswith(_GIF_APPLICATIONS, offset + 3)
            )
            offset += 2
        else:  # padding, which decoders skip
            offset += 1
            continue
        while sub_block_size := content[offset]:
            offset += sub_block_size + 1
        offset += 1
        if is_allowed:
            blocks.append(content[start:offset])
    return b"".join(blocks) + b";"


def _strip_svg(content: bytes) -> bytes:
    """Return the SVG without comments, <metadata>, and the metadata of embedded images.

    Elements and attributes in foreign namespaces, which drawing programs such as Inkscape add, are removed.
    """
    root = minidom.parseString(content).documentElement
    assert root is not None
    if root.hasAttribute("content"):  # draw.io stores the editable source here, with its hidden pages
        root.removeAttribute("content")
    _strip_svg_element(root)
    return root.toxml().encode()


def _strip_svg_element(element: minidom.Element) -> None:
    for attribute in list(element.attributes.values()):
        if attribute.namespaceURI in _SVG_ATTRIBUTE_NAMESPACES:
            attribute.value = _DATA_URL.sub(_strip_data_url, attribute.value)
        else:
            element.removeAttribute(attribute.name)
    for child in list(element.childNodes):
        if isinstance(child, minidom.Text):
            child.data = (
                _DATA_URL.sub(_strip_data_url, child.data) if element.localName == "style" else child.data
            )
        elif (
            isinstance(child, minidom.Element)
            and child.namespaceURI == SVG_NAMESPACE
            and child.localName != "metadata"
        ):
            _strip_svg_element(child)
        else:
            element.removeChild(child)


def _strip_data_url(match: re.Match[str]) -> str:
    media_type, parameters, data = match.groups()
    content = unquote_to_bytes(data)
    if parameters.lower().endswith("base64"):
        # Browsers accept base64 without padding but `b64decode` does not, so padding is appended.
        content = base64.b64decode(content + b"==")
    return f"data:{media_type};base64,{base64.b64encode(_strip_raster(content)).decode()}"
