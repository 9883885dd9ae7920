"""Tests the URLs that `UrlBuilder` generates for the try page."""

from urllib.parse import parse_qs, urlsplit

import pytest

from generator.datatypes.heads import Head
from generator.site.urls import UrlBuilder


@pytest.mark.parametrize("last_character", " ._-~*!?)")
def test_generated_try_link_ends_in_letter_or_digit(last_character):
    text = f"Rain fell{last_character}"
    url = UrlBuilder("index.html").get_playground_url((text,), Head(0, 0))
    assert url[-1].isalnum()
    assert parse_qs(urlsplit(url).fragment)["text"] == [text]
