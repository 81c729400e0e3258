"""Options that several commands share."""

import sys
from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING, Any

from ardask.core.choices import BATCH_SYSTEMS, DEFAULT_LEVEL_STEP, DEFAULT_REGION, ROLES, preset_names
from ardask.core.errors import ArdaskError
from ardask.core.rules import RULES

if TYPE_CHECKING:
    from ardask.engine.cluster import Cluster

WHERE_IT_RUNS = ("workers", "scheduler", "cluster", "jobs", "queue", "account", "walltime", "wait", "dry_run")


def add_inputs(parser: ArgumentParser, metavar: str = "INPUT") -> None:
    parser.add_argument("inputs", nargs="+", metavar=metavar, help="files, folders, quoted globs or Zarr stores")
    add_names(parser)
    add_grid(parser)
    add_period(parser)


def add_names(parser: ArgumentParser) -> None:
    roles = ", ".join(ROLES)
    parser.add_argument(
        "--var",
        action="append",
        metavar="[ROLE=]NAME",
        help=f"a variable whose name is not known; repeat it for several. The roles are {roles}",
    )


def add_grid(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--grid", metavar="FILE", help="the UGRID, SCRIP, MPAS or ICON file of a mesh with no coordinates"
    )
    parser.add_argument(
        "--working-grid",
        type=float,
        metavar="DEGREES",
        help="to which any but a latitude-longitude grid is remapped (default: about its own, and 0.25 at the finest)",
    )


def add_period(parser: ArgumentParser) -> None:
    parser.add_argument("--start", metavar="T", help="the first time, inclusive, such as 1996 or 1996-12-31T18:00")
    parser.add_argument("--end", metavar="T", help="the last time, inclusive")
    parser.add_argument("--every", metavar="3h", help="keep the first step of each such bin from midnight")
    parser.add_argument("--member", metavar="LABEL", help="only this one of an ensemble, such as 3 or r2i1p1f1")
    parser.add_argument("--issued", metavar="T", help="only the forecasts that were issued within this")


def given(args: Namespace, *names: str) -> dict[str, Any]:
    """The options that the user set. The others keep the defaults of the function that they are for."""
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def add_question(parser: ArgumentParser, data: str) -> None:
    """Add the arguments of a command that sets other data beside a catalogue."""
    parser.add_argument("catalogue", nargs="+", metavar="CATALOGUE", help="its folder, or any tags")
    parser.add_argument("--data", required=True, nargs="+", metavar="INPUT", help=data)
    add_grid(parser)
    parser.add_argument("-o", "--output", required=True, metavar="FOLDER")


def selection(args: Namespace) -> dict[str, Any]:
    """The keywords of ``open_source`` that ``add_inputs`` asked for."""
    return {
        name: getattr(args, name)
        for name in ("var", "start", "end", "every", "member", "issued", "grid", "working_grid")
    }


def add_region(parser: Any, default: str = DEFAULT_REGION) -> None:
    presets = ", ".join(preset_names())
    parser.add_argument("--region", metavar="NAME|FILE", help=f"{presets}, or your own (default: {default})")


def add_schemes(parser: Any, which: str) -> None:
    parser.add_argument("--scheme", action="append", metavar="NAME[,NAME...]", help=f"one or several {which}")


def add_rule(parser: ArgumentParser, default: str) -> None:
    meanings = "; ".join(f"{name}: {rule.meaning}" for name, rule in RULES.items())
    parser.add_argument(
        "--rule", choices=RULES, type=str.lower, help=f"what makes a step an AR (default: {default}). {meanings}"
    )


def add_step(parser: Any) -> None:
    parser.add_argument(
        "--step", type=float, help=f"between the filter's levels (default: {DEFAULT_LEVEL_STEP} kg m-2)"
    )


def add_store(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--block", type=int, metavar="STEPS", help="steps to a block in a new output (default: 128 MB of them)"
    )
    parser.add_argument("--forget-lost", action="store_true", help="go on without damaged steps whose files are gone")


def store(args: Namespace) -> dict[str, Any]:
    return {"block": args.block, "forget_lost": args.forget_lost}


def add_catalogue(parser: ArgumentParser) -> None:
    parser.add_argument("-o", "--output", required=True, metavar="FOLDER", help="created, resumed or extended")
    parser.add_argument(
        "--region",
        metavar="NAME|FILE",
        help="the coast or basin of events.csv: a preset, TOML, GeoJSON or a shapefile; kept until --region none",
    )
    parser.add_argument("--ids", action="store_true", help="also write each cell's track number")
    parser.add_argument("--name", metavar="SOURCE", help="the start of the masks' names (default: from the input's)")
    add_store(parser)


def catalogue(args: Namespace) -> dict[str, Any]:
    return {name: getattr(args, name) for name in ("output", "region", "ids", "name")} | store(args) | selection(args)


def add_cluster(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("where the work runs")
    where = group.add_mutually_exclusive_group()
    where.add_argument("--workers", type=int, metavar="N", help="processes on this machine (default: one a core)")
    where.add_argument("--scheduler", metavar="ADDRESS", help="a Dask scheduler that is already running")
    where.add_argument("--cluster", choices=BATCH_SYSTEMS, type=str.lower, help="submit batch jobs")
    group.add_argument("--jobs", type=int, metavar="N", help="batch jobs to keep running (default: 4)")
    group.add_argument("--queue", help="the queue or partition (default: from jobqueue.yaml)")
    group.add_argument("--account", help="the account or project (default: from jobqueue.yaml)")
    group.add_argument("--walltime", help="of each job, such as 01:00:00 (default: from jobqueue.yaml)")
    group.add_argument("--wait", type=float, default=3600, metavar="S", help="give up after so long with no worker")
    group.add_argument("--dry-run", action="store_true", help="print the job script, and stop")


def cluster(args: Namespace, *preload: str) -> Cluster:
    """The cluster that the options ask for, for a ``with`` block. On --dry-run it prints the job script and exits.

    Local workers start with the ``preload`` modules. Call it before any slow import, and the two run side by side.
    """
    from ardask.engine.cluster import Cluster
    from ardask.engine.jobqueue import Jobs

    batch = {"count": args.jobs, "queue": args.queue, "account": args.account, "walltime": args.walltime}
    asked = {name: value for name, value in batch.items() if value is not None}
    if not args.cluster and (asked or args.dry_run):
        raise ArdaskError("--jobs, --queue, --account, --walltime and --dry-run need --cluster")
    jobs = Jobs(args.cluster, **asked) if args.cluster else None
    if jobs and args.dry_run:
        print(jobs.script())
        sys.exit(0)
    return Cluster(args.workers, args.scheduler, jobs, wait=args.wait, progress=True, preload=preload)
