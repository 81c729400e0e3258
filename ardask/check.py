"""``python -m ardask.check``."""

from ardask.commands.cli import main

if __name__ == "__main__":
    main("check")
