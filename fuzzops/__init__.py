"""Property-based fuzzing of jitted tensor operators."""
