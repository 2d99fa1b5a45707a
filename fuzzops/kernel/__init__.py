"""Turns a user's function, its reference and its declared calls into a Target."""
