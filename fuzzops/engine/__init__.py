"""Search and shrinking. It knows `Target`, and no operator."""
