"""Readers of a built site: its files, its `gallery.json`, and the text and links of its pages."""

import json
import os
from html.parser import HTMLParser
from pathlib import Path
from urllib.parse import unquote, urlsplit


def read_gallery_json(site):
    """Return the parsed `gallery.json` of the site directory `site`."""
    return json.loads((Path(site) / "gallery.json").read_text(encoding="utf-8"))


def read_file_tree(directory):
    """Return every file under `directory` as {relative POSIX path: bytes}."""
    directory = Path(directory)
    return {
        file.relative_to(directory).as_posix(): file.read_bytes()
        for file in directory.rglob("*")
        if file.is_file()
    }


class ParsedPage(HTMLParser):
    """A parsed HTML file.

    `tags` lists (tag name, attributes) in document order, and `urls` lists the `href` and `src` URLs.
    """

    def __init__(self, file):
        super().__init__()
        self.tags, self.urls, self._text, self._in_script = [], [], [], False
        self.feed(Path(file).read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        """Record the tag and its URLs, and whether it starts a script or a style sheet."""
        self.tags.append((tag, dict(attributes)))
        self.urls += [value for name, value in attributes if name in ("href", "src")]
        self._in_script = tag in ("script", "style")

    def handle_data(self, data):
        """Record the text `data`, unless the last start tag was `script` or `style`."""
        if not self._in_script:
            self._text.append(data)

    @property
    def text(self):
        """The page's text without scripts and styles, with whitespace collapsed."""
        return " ".join("".join(self._text).split())


def find_broken_links(site):
    """Return (page's file name, URL) for each link that does not resolve to a file inside `site`.

    External URLs count as broken. `data:` URLs and URLs with only a fragment or a query are skipped.
    """
    site, broken_urls = Path(site).resolve(), []
    for file in site.rglob("*.html"):
        for url in set(ParsedPage(file).urls):
            parts = urlsplit(url)
            if parts.scheme != "data" and (parts.scheme or parts.netloc or parts.path):
                target = Path(os.path.normpath(file.parent / unquote(parts.path)))
                if parts.scheme or not (target.is_file() and target.is_relative_to(site)):
                    broken_urls.append((file.name, url))
    return broken_urls
