"""``python -m ardask.plot``."""

from ardask.commands.cli import main

if __name__ == "__main__":
    main("plot")
