"""General-purpose helpers that any package may import: files, the output policy, formatting and progress."""
