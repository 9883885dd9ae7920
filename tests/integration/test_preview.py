"""Tests of the preview server's HTTP API, using the requests that its pages send."""

import copy
import re
import signal
from concurrent.futures import ThreadPoolExecutor
from http.client import RemoteDisconnected

import pytest
import yaml

import generator
from generator.preview.schemas import MAX_REQUEST_BYTES

from helpers.built_site import read_file_tree
from helpers.galleries import TINY, write_gallery
from helpers.oracles import load_oracle_model
from helpers.servers import PreviewProcess

GALLERY = """
sentences:
  - id: fox   # mine
    text: The fox saw the [MASK].
    notes:
      L1H1:
        note: Both ways.
        links: [fox <-> saw]
"""
NOTE = {"sentence": "fox", "head": "L2H1", "remark": "New.", "cells": [[2, 3]]}


@pytest.fixture(scope="module")
def module_server(tmp_path_factory):
    file = write_gallery(tmp_path_factory.mktemp("preview"), GALLERY)
    server = PreviewProcess(file)
    yield server, file
    server.stop()


@pytest.fixture
def server_and_file(module_server):
    """The module's preview server and its gallery file, reset to `GALLERY`."""
    server, file = module_server
    server.reset(file, GALLERY)
    return module_server


@pytest.mark.parametrize(
    "headers",
    [
        {"Origin": None},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1"},
        {"X-Preview-Token": None},
        {"X-Preview-Token": "é"},
        {"Host": "elsewhere.example", "Origin": "http://elsewhere.example"},
    ],
    ids=str,
)
def test_save_with_invalid_origin_host_or_token_is_forbidden(server_and_file, headers):
    server, file = server_and_file
    before = file.read_bytes()
    assert server.post_action("save", headers, **NOTE)[0] == 403
    assert file.read_bytes() == before


@pytest.mark.parametrize(
    ("overrides", "expected_status", "expected_message"),
    [
        ({"head": "L3H1"}, 422, "there is no L3H1"),
        ({"head": "fox"}, 422, "is not a head"),
        ({"cells": [[1, 99]]}, 422, "not in this sentence"),
        ({"cells": [[1, -1]]}, 400, "malformed"),
        ({"claims": {"classes": "nuon -> verb"}}, 422, "did you mean `noun`"),
        ({"remark": "![x](sentence:hen#L1H1)"}, 422, "hen"),
        ({"remark": " ", "cells": []}, 422, "empty"),
        ({"remark": "x" * 20_001}, 422, "limit is 20,000"),
        ({"note": "0" * 8}, 422, "changed or deleted"),
        ({"sentence": "", "text": "word " * 600}, 422, "tokens"),
        ({"version": "older"}, 409, "has changed since"),
        ({"headers": {"Content-Length": str(MAX_REQUEST_BYTES + 1)}}, 413, "200,000 bytes"),
    ],
    ids=lambda value: str(value)[:30],
)
def test_invalid_note_is_rejected_with_reason(server_and_file, overrides, expected_status, expected_message):
    server, file = server_and_file
    before = file.read_bytes()
    status, response = server.post_action("save", **NOTE | overrides)
    assert (status, file.read_bytes()) == (expected_status, before)
    assert expected_message in response["error"]


def test_playground_and_evaluation_requests_write_no_files(server_and_file):
    server, file = server_and_file
    before, payload = read_file_tree(file.parent), {"text": "A secret [MASK] stays here."}
    assert "effects" not in server.post_action("try", **payload)[1]["entry"]
    assert server.post_action("effects", **payload)[1]["effects"]["measured"]
    assert server.post_action("chunk", **payload, name="vectors-1")[0] == 200
    assert server.post_action("chunk", **payload, name="vectors-2")[0] == 422
    assert (
        "secret → MASK" in server.post_action("evaluate", **payload, head="L1H1", cells=[[2, 3]])[1]["html"]
    )
    assert read_file_tree(file.parent) == before


def test_saves_preserve_link_text_and_site_matches_clean_build(server_and_file, tmp_path):
    server, file = server_and_file
    (form,) = server.post_action("notes", sentence="fox")[1]["notes"]
    _, edit_response = server.post_action(
        "save", **form | {"sentence": "fox", "cells": [*form["cells"], [4, 5]]}
    )
    # The second save is sent before the first has been built.
    _, add_response = server.post_action(
        "save", **NOTE | {"sentence": "", "text": "A hen [MASK] away."}, version=edit_response["version"]
    )
    server.wait_until_built(file)

    clean_file = tmp_path / "sentences.yaml"
    clean_file.write_bytes(file.read_bytes())
    site = generator.build(clean_file)
    assert [claim.text for claim in site.claims] == ["fox <-> saw", "the#2 -> MASK", "hen -> MASK"]
    assert "  - id: fox   # mine\n" in file.read_text(encoding="utf-8")
    assert read_file_tree(file.parent / "site") == read_file_tree(site.folder)
    assert (site.folder / add_response["page"]).is_file()
    assert not any(b"__preview" in content for content in read_file_tree(site.folder).values())


def test_only_one_concurrent_save_is_written(server_and_file):
    server, file = server_and_file
    version = server.fetch_settings()["file"]
    with ThreadPoolExecutor() as pool:
        notes = [NOTE | {"remark": f"Racer {number}.", "version": version} for number in range(4)]
        statuses = list(pool.map(lambda note: server.post_action("save", **note)[0], notes))
    assert sorted(statuses) == [200, 409, 409, 409]
    assert file.read_text(encoding="utf-8").count("Racer") == 1
    assert f"Racer {statuses.index(200)}." in file.read_text(encoding="utf-8")


def test_sigkill_during_save_leaves_gallery_file_unchanged(server_and_file, preview):
    kill_on_fsync_program = (
        "import os, runpy, signal\n"
        "os.fsync = lambda _handle: os.kill(os.getpid(), signal.SIGKILL)\n"
        "runpy.run_module('generator', run_name='__main__')"
    )
    other_server, file = server_and_file
    before, server = file.read_bytes(), preview(file, program=kill_on_fsync_program)
    server.wait_until_built(file)
    with pytest.raises(RemoteDisconnected):
        server.post_action("save", **NOTE)
    assert (server.process.wait(), file.read_bytes()) == (-signal.SIGKILL, before)
    assert other_server.post_action("save", **NOTE)[0] == 200


MINIMAL_PAIR_GALLERY = """
versus_model: ./second
sentences:
  - id: keys
    text: The key to the cabinet [MASK] lost.
    versus: The keys to the cabinet [MASK] lost.   # plural
    choices: [was, were]
    notes:
      L2H1:
        note: Old.
        links: MASK -> lost
        changes: MASK -> cabinet, to  # both
"""


def test_save_preserves_minimal_pair_keys_and_draft_verdicts_match_build(server_and_file):
    server, file = server_and_file
    tokenizer, model = load_oracle_model(TINY)
    second_model = copy.deepcopy(model)
    second_model.bert.encoder.layer[1].attention.self.query.weight.data *= -1
    for component in (tokenizer, second_model):
        component.save_pretrained(file.parent / "second")
    server.reset(file, MINIMAL_PAIR_GALLERY)
    before = file.read_text()

    def save_note(**overrides):
        (form,) = server.post_action("notes", sentence="keys")[1]["notes"]
        status, response = server.post_action("save", sentence="keys", **form | overrides)
        assert status == 200, response
        server.wait_until_built(file)
        return response["html"]

    draft_html = save_note(remark="New.")
    assert file.read_text() == before.replace("Old.", "New.")
    built_html = server.request("GET", "/sentences/keys/index.html")[1].decode()
    visible_texts = [
        " ".join(re.sub("<.*?>", " ", html, flags=re.DOTALL).split()) for html in (draft_html, built_html)
    ]
    assert (
        visible_texts[0] in visible_texts[1]
        and draft_html.count('class="claim"') == 3
        and "second" in visible_texts[0]
    )

    save_note(cells=[[6, 7], [6, 5], [1, 2]], head="L1H1")
    note = yaml.safe_load(file.read_text())["sentences"][0]["notes"]["L1H1"]
    assert note == {"note": "New.", "links": ["MASK -> lost", "the#1 -> key"], "changes": "MASK -> cabinet"}
    status, response = server.post_action("evaluate", text="A hen laid [MASK].", head="L1H1", cells=[[2, 3]])
    assert status == 200 and "hen → laid" in response["html"]
