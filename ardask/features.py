"""``python -m ardask.features``."""

from ardask.commands.cli import main

if __name__ == "__main__":
    main("features")
