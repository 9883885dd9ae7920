"""The paths of the manual's Markdown pages."""

from helpers.galleries import ROOT

MANUAL_PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
