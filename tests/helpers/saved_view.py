"""Access to the page that the result of `show` saves."""

import json
import re


def read_page_data(view, tmp_path):
    """Save `view` as shown.html in `tmp_path`, and return the JSON data that the page embeds."""
    page = view.save(tmp_path / "shown.html").read_text(encoding="utf-8")
    return json.loads(re.search(r'id="page-data">(.*?)</script>', page)[1])
