"""Parsing and validation of a gallery file, from bytes to a `Gallery` whose values have line numbers.

`loader` is the entry point. `yaml_parser` parses the YAML, and `yaml_error_location` and
`yaml_error_recovery` explain syntax errors. `schema` defines the keys and generates the JSON Schema for
editors. `model_validation` finds the errors that depend on the model or the study. `lessons` reads the files
under `pages`, and `reference_resolver` resolves the URLs in Markdown, with `figure_parser` for figures.

Errors are collected in one list of `Diagnostic`, so that one run reports them all.
"""
