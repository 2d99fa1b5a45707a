"""Every call that the fuzzer makes into JAX: tracing, compiling, transforming and placing."""
