"""Runs searches: as pytest items, in supervised processes, or in the caller's own."""
