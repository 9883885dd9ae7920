"""Formats measured results as English sentences, for both the pages and the terminal.

Every sentence must be either true of every model or computed from measurements.
"""
