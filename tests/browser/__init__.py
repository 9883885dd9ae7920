"""Tests of pages in Chromium and Firefox."""
