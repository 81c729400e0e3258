"""``python -m ardask.track``."""

from ardask.commands.cli import main

if __name__ == "__main__":
    main("track")
