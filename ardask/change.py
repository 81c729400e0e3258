"""``python -m ardask.change``."""

from ardask.commands.cli import main

if __name__ == "__main__":
    main("change")
