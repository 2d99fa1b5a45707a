"""Internal: binds an implementation, a reference and a strategy into a Target."""
