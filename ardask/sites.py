"""``python -m ardask.sites``."""

from ardask.commands.cli import main

if __name__ == "__main__":
    main("sites")
