"""``python -m ardask.fill``."""

from ardask.commands.cli import main

if __name__ == "__main__":
    main("fill")
