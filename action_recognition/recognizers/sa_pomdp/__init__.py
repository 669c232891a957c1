"""Single-action POMDPs (Moore, Quasny, Pyeatt and Sinzinger)."""
