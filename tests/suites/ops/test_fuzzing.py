"""A short search of every primitive, after the replay of every case in corpus/."""

fuzzops_targets = ["ops"]
