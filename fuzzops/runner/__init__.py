"""Internal: targets and stored cases as pytest items, and the commands built on them."""
