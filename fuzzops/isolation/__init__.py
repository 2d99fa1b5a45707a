"""Internal: running the code under test in a process that may die.

A `Foreman` gives jobs to a `Child`, in which an `Executor` runs them. The executor alone imports
JAX. Before each case it writes a `Journal` in shared memory, which outlives it. Where the code
under test has to run in the caller's own process, a sentinel reads that journal instead.
"""
