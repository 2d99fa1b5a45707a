"""The code under test as JAX runs it: tracing, compiling, transforming and placing."""
