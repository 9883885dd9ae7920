"""The Python interface: one module for each function that `generator` exports, and their argument checks."""
