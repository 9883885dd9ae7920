"""Tests that `prepare_image` strips metadata and preserves the pixels, orientation and ICC profile."""

import base64
import io
import re
from xml.etree import ElementTree

import pytest
from PIL import ExifTags, Image, ImageOps, ImageSequence

from generator.site.graphics.image_validation import prepare_image

from helpers.sample_images import ICC_PROFILE, SECRET, create_photo


def decode_frames(content):
    return [
        (ImageOps.exif_transpose(frame).convert("RGBA").tobytes(), frame.info.get("duration"))
        for frame in ImageSequence.Iterator(Image.open(io.BytesIO(content)))
    ]


@pytest.mark.parametrize("orientation", [1, 6])
@pytest.mark.parametrize(
    ("image_format", "options"),
    [
        ("JPEG", {}),
        ("JPEG", {"progressive": True, "restart_marker_blocks": 1}),
        ("JPEG", {"mode": "CMYK"}),
        ("MPO", {"frame_count": 2}),
        ("PNG", {"mode": "P", "transparency": 0}),
        ("PNG", {"frame_count": 3}),
        ("WEBP", {"mode": "RGBA"}),
        ("WEBP", {"frame_count": 3, "lossless": True}),
        ("GIF", {"frame_count": 3}),
    ],
)
def test_raster_image_loses_only_metadata(image_format, options, orientation):
    original = create_photo(image_format, orientation, **options)
    stripped, _suffix, size = prepare_image(original)
    before, after = Image.open(io.BytesIO(original)), Image.open(io.BytesIO(stripped))
    assert SECRET not in stripped and SECRET.decode() not in repr(after.info)
    has_orientation = orientation != 1 and image_format != "GIF"
    assert dict(after.getexif()) == ({ExifTags.Base.Orientation: orientation} if has_orientation else {})
    assert after.info.get("icc_profile") == (None if image_format == "GIF" else ICC_PROFILE)
    assert after.info.get("loop") == before.info.get("loop")
    assert decode_frames(stripped) == decode_frames(original)[: 1 if image_format == "MPO" else None]
    assert size == ((24, 40) if has_orientation and image_format != "WEBP" else (40, 24))
    assert prepare_image(stripped)[0] == stripped


def test_svg_loses_editor_data_and_embedded_photo_metadata():
    photo = create_photo("JPEG")
    stripped, suffix, _size = prepare_image(
        f"""<?xml version="1.0" encoding="ISO-8859-1"?><!-- private -->
        <svg xmlns="http://www.w3.org/2000/svg" xmlns:xlink="http://www.w3.org/1999/xlink"
          xmlns:e="urn:editor" e:docname="private.svg" content="private" viewBox="0 0 4 4"><title>Café</title>
        <metadata>private</metadata><e:view>private</e:view><style><![CDATA[g > text {{fill: red}}]]></style>
        <text xml:space="preserve">a <!-- private -->&lt; b</text>
        <image xlink:href="data:image/jpeg;base64,{base64.encodebytes(photo).decode()}"/></svg>""".encode(
            "latin-1"
        )
    )
    root = ElementTree.fromstring(stripped)
    assert suffix == ".svg" and b"private" not in stripped and root.attrib == {"viewBox": "0 0 4 4"}
    assert [child.text for child in root] == ["Café", "g > text {fill: red}", "a < b", None]
    embedded = base64.b64decode(re.search(rb'base64,([^"]*)', stripped)[1])
    assert SECRET not in embedded and decode_frames(embedded) == decode_frames(photo)


@pytest.mark.parametrize("image_format", ["JPEG", "PNG", "WEBP", "GIF"])
def test_truncated_image_is_stripped_or_rejected(image_format):
    original = create_photo(image_format)
    for length in range(0, len(original), 37):
        try:
            stripped, _suffix, _size = prepare_image(original[:length])
        except ValueError:
            continue
        assert SECRET not in stripped
