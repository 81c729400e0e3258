"""``python -m ardask.climatology``."""

from ardask.commands.cli import main

if __name__ == "__main__":
    main("climatology")
