"""Tests of which SVG files `identify_image` accepts for a lesson."""

import pytest

from generator.site.graphics.image_validation import identify_image

from helpers.sample_images import SVG_TEMPLATE


@pytest.mark.parametrize(
    "svg",
    [
        SVG_TEMPLATE.format("<script>alert(1)</script>"),
        SVG_TEMPLATE.format('<rect onclick="alert(1)"/>'),
        SVG_TEMPLATE.format('<a x:href="javascript:alert(1)"/>'),
        SVG_TEMPLATE.format('<image href="https://example.org/a.png"/>'),
        SVG_TEMPLATE.format('<use href="data:image/svg+xml,a"/>'),
        SVG_TEMPLATE.format('<set attributeName="href" to="javascript:a"/>'),
        SVG_TEMPLATE.format("<foreignObject/>"),
        SVG_TEMPLATE.format('<img xmlns="http://www.w3.org/1999/xhtml" src="a"/>'),
        SVG_TEMPLATE.format('<style>@im<!-- -->port "a.css";</style>'),
        SVG_TEMPLATE.format('<style>@im<g/>port "a.css";</style>'),
        SVG_TEMPLATE.format("<rect style='fill: u\\72l(//example.org)'/>"),
        SVG_TEMPLATE.format("<rect fill='URL( \"//example.org\")'/>"),
        '<?xml-stylesheet href="a.css"?>' + SVG_TEMPLATE.format(""),
        '<!DOCTYPE svg [<!ENTITY a "b">]>' + SVG_TEMPLATE.format(""),
        "<html></html>",
        SVG_TEMPLATE.format("<g>"),
    ],
)
def test_active_external_or_malformed_svg_is_rejected(svg):
    with pytest.raises(ValueError, match="SVG"):
        identify_image(svg.encode())


def test_svg_from_plotting_library_is_accepted():
    prologue = '<?xml version="1.0"?>\n<!DOCTYPE svg PUBLIC "-//W3C//DTD SVG 1.1//EN" "svg11.dtd">\n'
    svg = SVG_TEMPLATE.format(
        '<metadata><r:RDF xmlns:r="urn:rdf" r:about="https://example.org"/></metadata>'
        "<style>*{fill: red}</style>"
        '<use x:href="#a" clip-path="url(#b)" aria-label="$\\alpha$"/>'
        '<image x:href="data:image/png;base64,AA"/>'
    )
    assert identify_image((prologue + svg).encode()) == (".svg", None)
