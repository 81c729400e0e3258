"""``python -m ardask.detect``."""

from ardask.commands.cli import main

if __name__ == "__main__":
    main("detect")
