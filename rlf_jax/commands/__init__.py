"""One module a command. Each has `define(flags)` and `run(flags)`; its docstring is its help."""
