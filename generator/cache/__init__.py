"""The cache of computed results.

`keys` has the hash function and `Lazy`, a value that is identified by a key and fetched on demand.
`source_hash` adds the version of the code to a key, and `store` keeps values on disk under their keys.
"""
