"""Tests that run real models, commands and builds."""
