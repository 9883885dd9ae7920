"""The implementation of the `publish` command.

`branch` reads which gallery owns `gh-pages`, `push` commits the site on top of it, and `git` runs git.
"""
