"""One module a command: its arguments and what it prints. Each imports its stage inside ``run``, for a quick --help."""
