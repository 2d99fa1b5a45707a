"""The suite `programs`: networks, layers, and the stateful and random operators."""
