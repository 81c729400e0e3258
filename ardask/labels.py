"""``python -m ardask.labels``."""

from ardask.commands.cli import main

if __name__ == "__main__":
    main("labels")
