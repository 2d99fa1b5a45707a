"""Expected values, the error allowed around them, and the verdict on a result."""
