"""The targets that ship with fuzzops, and the registry that finds targets by name."""
