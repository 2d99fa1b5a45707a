"""The suite `programs`: networks, layers, and the operators with state or chance."""
