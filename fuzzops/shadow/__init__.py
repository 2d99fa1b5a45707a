"""The shadow: a NumPy interpreter of the StableHLO that JAX lowers a function to.

It holds every float in float64, and rounds as an `Arithmetic` says: not at all, or at random.
"""
