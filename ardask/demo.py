"""``python -m ardask.demo``."""

from ardask.commands.cli import main

if __name__ == "__main__":
    main("demo")
