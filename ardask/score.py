"""``python -m ardask.score``."""

from ardask.commands.cli import main

if __name__ == "__main__":
    main("score")
