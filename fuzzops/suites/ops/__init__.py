"""The suite `ops`: the built-in primitives as targets."""
