"""Internal: search and shrinking. It knows `Target`, and no operator."""
