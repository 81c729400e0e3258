"""``python -m ardask.attribute``."""

from ardask.commands.cli import main

if __name__ == "__main__":
    main("attribute")
