"""A user's function, reference and declaration as a Target."""
