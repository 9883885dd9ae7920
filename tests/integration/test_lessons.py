"""Tests of building lessons (the Markdown files under `pages`): navigation, images, errors and warnings."""

import io
import re

import pytest
from PIL import ExifTags, Image

import generator
from generator import pipeline
from generator.utils.progress import Progress

from helpers.built_site import ParsedPage, find_broken_links, read_file_tree
from helpers.cli import run_cli, run_cli_tracing_imports
from helpers.galleries import write_gallery
from helpers.sample_images import SVG_TEMPLATE, create_photo

ENTRY = "sentences:\n  - id: cat\n    text: The cat [MASK] on the mat.\n"
LESSON = "# Cats é\n\nA *first* line.\n\n## One\n\n![Look](sentence:cat#L1H2&token=cat)\n\n## Two\n"


def create_image(image_format="PNG", color="teal"):
    stream = io.BytesIO()
    Image.new("RGB", (6, 4), color).save(stream, image_format)
    return stream.getvalue()


def write_lesson_gallery(directory, files, pages=None):
    """Write `files` and a gallery file that lists `pages` (default: the .md files), and return its path."""
    for name, content in files.items():
        (directory / name).parent.mkdir(parents=True, exist_ok=True)
        (directory / name).write_bytes(content.encode() if isinstance(content, str) else content)
    pages = [name for name in files if name.endswith(".md")] if pages is None else pages
    return write_gallery(directory, "pages:\n" + "".join(f"  - {name}\n" for name in pages) + ENTRY)


def test_lesson_pages_are_ordered_and_linked(tmp_path):
    files = {
        "z.md": "# Zebra\n\n[On](<week 2/Part two.md#the-end>), and [a head](heads/L1H1.html).",
        "week 2/Part two.md": "No heading. [Back](../z.md)\n\n### The end\n\n# The end\n",
    }
    site = generator.build(write_lesson_gallery(tmp_path, files)).folder
    first, second = ParsedPage(site / "pages/z.html"), ParsedPage(site / "pages/Part-two.html")
    assert "Lesson 1 of 2 Zebra" in first.text and "Next →Part two" in first.text
    assert "Lesson 2 of 2 Part two" in second.text and "← PreviousZebra" in second.text
    assert {"Part-two.html#the-end", "../heads/L1H1.html"} <= set(first.urls)
    headings = [(tag, attributes["id"]) for tag, attributes in second.tags if re.fullmatch("h[2-6]", tag)]
    assert headings == [("h2", "the-end"), ("h2", "the-end-1")]
    assert second.urls.count("#the-end-1") == 2  # in the table of contents and on the heading
    assert "pages/z.html" in ParsedPage(site / "guide.html").urls
    assert "Lessons ZebraPart two" in ParsedPage(site / "index.html").text
    assert not find_broken_links(site)


def test_gallery_without_lessons_has_no_lesson_output_or_imports(tmp_path):
    site = generator.build(
        write_lesson_gallery(tmp_path, {"a.md": "![A](a.png)", "a.png": create_image()})
    ).folder
    result, packages = run_cli_tracing_imports("build", write_gallery(tmp_path, ENTRY))
    assert result.returncode == 0 and not {"mdit_py_plugins", "math_core"} & packages
    assert not (site / "pages").exists()
    assert not any("Lesson" in ParsedPage(file).text for file in site.rglob("*.html"))


def test_lesson_rebuild_skips_torch_and_imports_math_core_only_for_formula(tmp_path):
    file = write_lesson_gallery(tmp_path, {"a.md": LESSON})
    generator.build(file)
    for addition, expected_packages in (("It costs $5 and $6.", set()), ("$x^2$", {"math_core"})):
        (tmp_path / "a.md").write_text(LESSON + addition, encoding="utf-8")
        result, packages = run_cli_tracing_imports("build", file)
        assert "Wrote 1 file" in result.stdout
        assert packages & {"torch", "math_core"} == expected_packages


@pytest.mark.parametrize(
    "content",
    [
        LESSON.encode("utf-8-sig"),
        LESSON.encode("utf-16"),
        LESSON.replace("# ", "#\u00a0").encode(),
        LESSON.replace("\n", "\r\n").encode(),
        LESSON.replace("\n", "\r").encode(),
        b"\n\n" + LESSON.rstrip().encode(),
        b"---\nauthor: Me\ntags:\n  - a\n---\n" + LESSON.encode(),
        LESSON.replace("# Cats é", '---\ntitle: "Cats é"\n---').encode(),
        LESSON.replace("# Cats é", "Cats é\n====").encode(),
    ],
)
def test_encoding_and_title_variants_give_identical_page(tmp_path, content):
    site = generator.build(write_lesson_gallery(tmp_path, {"a.md": LESSON})).folder
    expected_page = (site / "pages/a.html").read_bytes()
    generator.build(write_lesson_gallery(tmp_path, {"a.md": content}))
    assert (site / "pages/a.html").read_bytes() == expected_page


def test_each_invalid_pages_item_is_reported_with_its_line(tmp_path):
    directory = tmp_path / "gallery"
    (tmp_path / "secret.md").write_text("Secret")
    files = {"a/x.md": "A", "b/X.md": "B", "old.md": "é".encode("latin-1"), "big.md": "a" * 200_001}
    file = write_lesson_gallery(
        directory, files, [*files, "gone.md", "../secret.md", "link.md", "sentences.yaml"]
    )
    (directory / "link.md").symlink_to(tmp_path / "secret.md")
    with pytest.raises(generator.GeneratorError) as raised:
        generator.build(file)
    causes = [
        "both be pages/x.html",
        "not UTF-8",
        "limit is 200,000",
        "no such",
        "outside",
        "outside",
        "ends in .md",
    ]
    for line, (message, cause) in enumerate(zip(str(raised.value).splitlines(), causes, strict=True), 3):
        assert message.startswith(f"{file}:{line}: ") and cause in message


def test_lesson_only_syntax_renders_literally_in_description(tmp_path):
    (tmp_path / "a.png").write_bytes(create_image())
    note = "$x^2$ and ![A](a.png) and B[^1]"
    site = generator.build(write_gallery(tmp_path, f'description: "{note}"\n{ENTRY}')).folder
    assert note in ParsedPage(site / "index.html").text


def test_only_valid_images_inside_gallery_directory_are_copied(tmp_path):
    directory, outside_image = tmp_path / "gallery", tmp_path / "private.png"
    outside_image.write_bytes(create_image(color="red"))
    rejected_urls = [
        *(
            "../../private.png",
            "%2e%2e/%2e%2e/private.png",
            outside_image,
            "link.png",
            "out/private.png",
            "loop.png",
        ),
        *("text.png", "cut.png", "live.svg", "../sentences.yaml", "gone.png", "a%00.png", "."),
        *("https://example.org/a.png", "//example.org/a.png"),
    ]
    valid_images = {
        "../my pics/a.png": create_image(),
        "wrong.png": create_image("JPEG"),
        "b.svg": SVG_TEMPLATE.format("<g/>").encode(),
    }
    lines = [f"![Alt {index}](<{url}>)" for index, url in enumerate([*rejected_urls, *valid_images])]
    files = {
        "text.png": "Secret",
        "cut.png": create_image()[:-20],
        "live.svg": SVG_TEMPLATE.format("<script/>"),
        **valid_images,
    }
    (directory / "week").mkdir(parents=True)
    file = write_lesson_gallery(
        directory, {f"week/{name}": content for name, content in (files | {"a.md": "\n".join(lines)}).items()}
    )
    for name, target in (("link.png", outside_image), ("out", tmp_path), ("loop.png", "loop.png")):
        (directory / "week" / name).symlink_to(target)

    result, site = run_cli("build", file), directory / "site"
    assert result.returncode == 0, result.stderr
    assert re.findall(r"a\.md:(\d+): the image", result.stderr) == [
        str(index + 1) for index in range(len(rejected_urls))
    ]
    page, images = ParsedPage(site / "pages/a.html"), read_file_tree(site / "pages/images")
    assert all(line in page.text for line in lines[: len(rejected_urls)])
    assert sorted(images.values()) == sorted(valid_images.values())
    assert sorted(name.rpartition(".")[2] for name in images) == ["jpg", "png", "svg"]
    image_attributes = [attributes for tag, attributes in page.tags if tag == "img"]
    assert [(attributes["alt"], attributes.get("width")) for attributes in image_attributes] == [
        ("Alt 15", "6"),
        ("Alt 16", "6"),
        ("Alt 17", None),
    ]
    assert not find_broken_links(site)

    (directory / "my pics/a.png").write_bytes(create_image(color="gold"))
    generator.build(file)
    assert create_image(color="gold") in read_file_tree(site / "pages/images").values()
    assert create_image() not in read_file_tree(site).values() and not find_broken_links(site)


def test_undefined_footnote_and_broken_links_produce_warnings(tmp_path):
    text = (
        "A claim.[^1] [Here](sentences/cats/index.html), [there](heads/L3H1.html), [fine](heads/L2H2.html).\n"
    )
    (tmp_path / "lesson.md").write_text(text + "\n[Also fine](sentences/cat/index.html) and `[^2]`.\n")
    messages, progress = [], Progress()
    progress.log = messages.append
    pipeline.evaluate_gallery(
        write_gallery(tmp_path, "pages: lesson.md\nsentences:\n  - {id: cat, text: A cat.}"), None, progress
    )
    assert [line.partition("lesson.md:")[2][:36] for line in messages if "lesson.md" in line] == [
        "1: `[^1]` stays as typed: no line st",
        "1: this gallery has no such sentence",
        "1: this gallery has no such head, so",
    ]


def test_link_to_missing_heading_produces_warning(tmp_path):
    (tmp_path / "one.md").write_text(
        "# One\n\n## Café\n\n## Twice\n\n## Twice\n\n"
        "[a](#café) [b](#twice-1) [c](#) [d](#top) [e](two.md#two-1) [f](two.md#two) [g](two.md#the-end)\n"
        "[h](https://example.org/#else) [i](heads/L2H2.html#else)\n"
        "[j](#twice-2)\n"
        "[k](two.md#the-ende) [l](#fn1)[^a]\n\n[^a]: A footnote.\n",
        encoding="utf-8",
    )
    (tmp_path / "two.md").write_text("# Two\n\n## Two\n\n## The end\n")
    messages, progress = [], Progress()
    progress.log = messages.append
    pipeline.evaluate_gallery(
        write_gallery(tmp_path, "pages: [one.md, two.md]\nsentences: [A cat.]"), None, progress
    )
    assert [line.partition("one.md:")[2] for line in messages if ".md:" in line] == [
        "11: `#twice-2` names no heading; did you mean `twice-1`?",
        "12: `two.md#the-ende` names no heading; did you mean `the-end`?",
    ]


def test_site_has_no_gps_position(tmp_path):
    (tmp_path / "photo.jpg").write_bytes(create_photo("JPEG"))
    (tmp_path / "a.md").write_text("![A photo](photo.jpg)")
    site = generator.build(write_gallery(tmp_path, "pages: a.md\nsentences: [A cat.]")).folder
    (published,) = read_file_tree(site / "pages/images").values()
    assert dict(Image.open(io.BytesIO(published)).getexif()) == {ExifTags.Base.Orientation: 6}
    assert 'width="24" height="40"' in (site / "pages/a.html").read_text(encoding="utf-8")
