"""``python -m ardask.compare``."""

from ardask.commands.cli import main

if __name__ == "__main__":
    main("compare")
