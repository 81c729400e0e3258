"""``python -m ardask.outlines``."""

from ardask.commands.cli import main

if __name__ == "__main__":
    main("outlines")
