"""The kinds of claim that a note can make, and their evaluation.

`kind` defines `ClaimKind`, the interface of one YAML key: its parser, evaluator, message builder and form
field. `pattern`, `relation`, `classes` and `link` implement it, and `registry` lists them. `evaluation`
evaluates the claims of a gallery.
"""
