"""Random graphs of JAX's functions, and the compiler's known faults."""
