"""The ``ardask`` command: dispatch, and errors as messages and exit codes."""

import argparse
import gc
import logging
import os
import signal
import sys
import threading
from collections.abc import Sequence
from importlib import import_module
from typing import Any, NoReturn

from ardask.core.errors import ArdaskError
from ardask.core.provenance import ardask_version
from ardask.engine.settings import ALLOCATIONS_A_COLLECTION

COMMANDS = (
    *("demo", "detect", "climatology", "track", "sites", "attribute", "change", "score", "plot", "outlines", "check"),
    *("features", "labels", "train", "compare", "fill"),
)
_WITHOUT_A_BUILD = {"gudhi": "Linux on Arm", **dict.fromkeys(("jax", "jaxlib", "optax"), "Intel Macs")}


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="ardask", description="Find atmospheric rivers in water-vapour maps.")
    parser.add_argument("--version", action="version", version=f"ardask {ardask_version()}")
    verbose: dict[str, Any] = {"action": "store_true", "help": "log each stage, and where an unexpected error arose"}
    parser.add_argument("-v", "--verbose", **verbose)
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"ardask.commands.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.add_argument("-v", "--verbose", default=argparse.SUPPRESS, **verbose)
        command.set_defaults(run=module.run)
    return parser


def main(command: str | None = None, argv: Sequence[str] | None = None) -> NoReturn:
    """Run one command line; ``python -m ardask.NAME`` passes its NAME as ``command``."""
    words = list(sys.argv[1:] if argv is None else argv)
    args = build_parser().parse_args([command, *words] if command and words[:1] != ["--version"] else words)
    if args.verbose:
        _log_to_terminal()
    gc.set_threshold(ALLOCATIONS_A_COLLECTION)
    # A batch system's SIGTERM must unwind as Ctrl-C does, so that our jobs are cancelled.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.unraisablehook = _interrupt_again
    try:
        args.run(args)
    except (ArdaskError, OSError) as error:
        sys.exit(f"ardask {args.command}: {error}")
    except ModuleNotFoundError as error:
        sys.exit(f"ardask {args.command}: {_lacking(str(error.name).partition('.')[0])}")
    except KeyboardInterrupt:
        print(f"ardask {args.command}: interrupted; run the same command again to go on", file=sys.stderr)
        sys.exit(130)
    except Exception as error:
        if os.environ.get("ARDASK_DEBUG"):
            raise
        logging.getLogger(__name__).info("the error arose here", exc_info=True)
        sys.exit(f"ardask {args.command}: unexpected error: {error!r}; --verbose shows where")
    # Or Python would spend a tenth of a small job, as it exits, looking for garbage among the libraries' objects.
    gc.freeze()
    sys.exit(0)


def _lacking(library: str) -> str:
    if platform := _WITHOUT_A_BUILD.get(library):
        return (
            f"this needs the library {library}, which is not installed, as on {platform}, where PyPI has no build of "
            "it; install it from conda-forge, or use a scheme, which needs none"
        )
    return f"this needs the library {library}, which is not installed; install ardask again, with its dependencies"


def _interrupt_again(unraisable: Any) -> None:
    """Python drops an interruption that comes while it collects garbage."""
    if issubclass(unraisable.exc_type, KeyboardInterrupt):
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    else:
        sys.__unraisablehook__(unraisable)


def _log_to_terminal() -> None:
    """Only our logger gets a handler: one on the root would also show all that dask logs."""
    handler, logger = logging.StreamHandler(), logging.getLogger("ardask")
    handler.setFormatter(logging.Formatter("%(relativeCreated)7.0f ms  %(message)s"))
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
