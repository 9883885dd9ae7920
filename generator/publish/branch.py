"""The state of a Pages branch, as a `Branch`: its files, and the gallery that published them.

Each commit that `publish` creates records that gallery, and a hash of the site, in its message's trailers.
"""

import hashlib
import json
import re
from typing import NamedTuple

from generator.publish.git import Repository

COMMIT_SUBJECT = "Publish the gallery"
# These files configure GitHub Pages, so they are ignored when deciding who published or edited a site.
HOST_CONFIG_PATHS = {"CNAME", ".nojekyll"}
_TRAILER_PATTERN = re.compile(
    r'^(Gallery|Source|Site|Kept): ("(?:[^"\\\n]|\\["\\bfnrt]|\\u[0-9a-f]{4})*")$', re.MULTILINE
)

TreeEntries = dict[str, str]  # {path: "mode type hash"}, as in the output of `git ls-tree`


class Branch(NamedTuple):
    """The files at the tip of a Pages branch, and how they differ from the last published site."""

    tip: str | None  # the latest commit, or None if the branch does not exist
    files: TreeEntries
    # The gallery file's path in the repository, or None if `publish` did not create this site.
    gallery_path: str | None = None
    added_paths: frozenset[str] = frozenset()  # the files that someone added to the branch outside `publish`
    edited_paths: frozenset[str] = frozenset()  # the files that were changed after `publish` wrote them
    # All the site's paths, if an amend, squash or rebase changed the files of the last `publish` commit;
    # otherwise empty. It is then unknown which files `publish` wrote and which were written manually.
    unverified_paths: frozenset[str] = frozenset()
    # The HEAD commit of the gallery's repository when the site was built, or None if it was not recorded.
    source_commit: str | None = None


def format_commit_message(
    gallery_path: str, site_files: TreeEntries, preserved_files: TreeEntries, source_commit: str | None
) -> str:
    """Return the commit message for a published site, with the trailers that `read_branch` parses.

    `preserved_files` are the files that were added to the branch manually, and that the commit keeps.
    """
    lines = [
        COMMIT_SUBJECT,
        "",
        f"Gallery: {json.dumps(gallery_path)}",
        f"Site: {json.dumps(_compute_site_hash(site_files))}",
    ]
    if source_commit:
        lines.append(f"Source: {json.dumps(source_commit)}")
    lines += [f"Kept: {json.dumps(path)}" for path in sorted(preserved_files)]
    return "\n".join(lines) + "\n"


def _compute_site_hash(site_files: TreeEntries) -> str:
    """Hash `site_files` for the commit message's `Site` trailer.

    An amend, squash or rebase that keeps the message but changes the files then causes a hash mismatch.
    """
    entries = sorted((path, entry) for path, entry in site_files.items() if path not in HOST_CONFIG_PATHS)
    return hashlib.sha256(json.dumps(entries).encode()).hexdigest()


def read_branch(repository: Repository, tip: str | None) -> Branch:
    """Return a `Branch` with the files at commit `tip`, and the paths added or edited since the last publish.

    The last publish is the latest commit whose subject is `COMMIT_SUBJECT`. Only `tip` and `files` are set if
    there is none, if it has no `Gallery` trailer, or if `tip` has no gallery.json.
    """
    if tip is None:
        return Branch(None, {})
    files = _list_tree(repository, tip)
    log = repository.run("read the branch", "log", "-z", "--no-show-signature", "--format=%H %B", tip, "--")
    commits = (record.partition(" ") for record in log.split("\0"))
    published_commit = next(
        (fields for fields in commits if fields[2].partition("\n")[0] == COMMIT_SUBJECT), None
    )
    if published_commit is None or "gallery.json" not in files:
        return Branch(tip, files)

    commit, _, message = published_commit
    trailers = [(key, json.loads(value, strict=False)) for key, value in _TRAILER_PATTERN.findall(message)]
    if "Gallery" not in dict(trailers):
        return Branch(tip, files)
    preserved_paths = {value for key, value in trailers if key == "Kept"}
    published_files = {
        path: entry for path, entry in _list_tree(repository, commit).items() if path not in preserved_paths
    }
    is_rewritten = dict(trailers).get("Site") != _compute_site_hash(published_files)
    content_paths = files.keys() - HOST_CONFIG_PATHS
    return Branch(
        tip=tip,
        files=files,
        gallery_path=dict(trailers)["Gallery"],
        added_paths=frozenset(content_paths - published_files.keys()),
        edited_paths=frozenset(
            path for path in content_paths & published_files.keys() if files[path] != published_files[path]
        ),
        unverified_paths=frozenset(content_paths & published_files.keys() if is_rewritten else ()),
        source_commit=dict(trailers).get("Source"),
    )


def _list_tree(repository: Repository, commit: str) -> TreeEntries:
    listing = repository.run("read the branch", "ls-tree", "-r", "-z", "--full-tree", commit)
    rows = (row.partition("\t") for row in listing.split("\0") if row)
    return {path: entry for entry, _, path in rows}
