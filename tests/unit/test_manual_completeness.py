"""Tests that the manual documents every key, command and option, and has no broken links."""

import re

import pytest
import typer.main

from generator.commands.app import app
from generator.gallery.schema import GallerySection, NoteSection, SentenceSection

from helpers.manual import MANUAL_PAGES


def test_every_key_command_and_option_is_documented():
    manual = "".join(page.read_text(encoding="utf-8") for page in MANUAL_PAGES)
    keys = [
        f"`{key}`" for model in (GallerySection, SentenceSection, NoteSection) for key in model.model_fields
    ]
    commands = typer.main.get_command(app).commands
    options = {
        name
        for command in commands.values()
        for parameter in command.params
        for name in parameter.opts
        if "--" in name
    }
    # Code blocks are excluded, because an example alone does not say what an option does.
    prose = re.sub(r"```.*?```", "", manual, flags=re.S)
    assert [key for key in keys if key not in manual] == []
    assert [name for name in commands if not re.search(rf"`{name}[ `]", manual)] == []
    assert options - set(re.findall(r"(?<![\w-])--\w[\w-]*", prose)) == set()


@pytest.mark.parametrize("page", MANUAL_PAGES, ids=lambda page: page.stem)
def test_relative_link_targets_exist(page):
    text = re.sub(r"```.*?```|`[^`]*`", "", page.read_text(encoding="utf-8"), flags=re.S)
    targets = re.findall(r"\]\((?!https:)([^)#]+)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []
