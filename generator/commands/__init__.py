"""The command line: one module for each command, registered in `app`.

Commands import their dependencies lazily, so that `--help` is fast. `options` defines shared parameters,
`console` displays progress, and `report` formats results. `generator.preview` implements `serve`, and
`generator.publish` implements `publish`. A command function's docstring is its help text.
"""
