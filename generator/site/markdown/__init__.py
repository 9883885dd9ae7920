"""Parses the Markdown of notes, descriptions and lessons, and renders it as HTML."""
