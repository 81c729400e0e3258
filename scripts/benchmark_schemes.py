"""The schemes' kernels, and the whole global ``detect``, against a ruler of scripts/libraries.py. Run it idle.

On a folder of ARTMIP files the ruler is the library pipeline, and on any other netCDF files their bare read.
"""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import libraries
import numpy as np
import pandas as pd
from benchmark_features import ANCHORS, ms_a_step
from libraries import WORKERS
from measuring import header, measure, row
from threadpoolctl import threadpool_limits

import ardask
from ardask.climate.file import Climatology
from ardask.core.choices import ALL, RELATIVE_SCHEMES
from ardask.core.region import WHOLE_INPUT
from ardask.core.timeline import Timeline
from ardask.detectors.relative import RelativeScheme
from ardask.detectors.schemes import SCHEME_CLASSES, Bard
from ardask.engine.stage import Stage
from ardask.fields.quantities import EAST_IVT, IVT, IWV, NORTH_IVT
from ardask.reading.opening import open_source
from ardask.reading.source import Source
from ardask.reading.streams import Arrays, picked

CLIMATOLOGY = "climatology"


def tagged(tagger: Stage, timeline: Timeline, fields: Arrays, steps: np.ndarray) -> object:
    return tagger.of_each(picked(fields, slice(len(steps))), timeline[: len(steps)])


def compare_kernels(source: Source, published: Path | None, climatology: Path) -> None:
    schemes = {f"`{key}`": scheme({}) for key, scheme in SCHEME_CLASSES.items()}
    for scheme in schemes.values():
        if isinstance(scheme, RelativeScheme):
            scheme.climatology = Climatology.read(climatology, scheme.variables, source.reference.window)
    schemes |= {"`bard`, published ensemble": Bard({}, published)} if published else {}
    header(f"one core, {source.grid}", "ms")
    for name, scheme in schemes.items():
        tag = partial(tagged, scheme.on(source.grid).observe, source.timeline, source.load())
        row(name, f"{ms_a_step(tag, np.arange(len(source)), 3):.1f}")


def arguments(job: str, archive: Path, output: Path, last: int, climatology: Path, in_python: bool) -> list[object]:
    """A job is ``climatology``, or the schemes of ``detect``."""
    given: dict[str, object] = {"end": last, "output": output}
    if job != CLIMATOLOGY:
        given |= {"scheme": job} | ({CLIMATOLOGY: climatology} if job in (*RELATIVE_SCHEMES, ALL) else {})
    if in_python:
        function = "make_climatology" if job == CLIMATOLOGY else "detect_rivers"
        keywords = {name: str(one) for name, one in given.items()} | ({"short": True} if job == CLIMATOLOGY else {})
        return ["-c", f"import ardask; ardask.{function}({str(archive)!r}, **{keywords})"]
    command = [CLIMATOLOGY, "--short"] if job == CLIMATOLOGY else ["detect"]
    return [
        "-m",
        "ardask",
        *command,
        archive,
        "--workers",
        WORKERS,
        *(f"--{name}={one}" for name, one in given.items()),
    ]


def compare_commands(args: argparse.Namespace, timeline: Timeline, ruler: float) -> None:
    header("job", "steps", "s", f"rulers of {1e3 * ruler:.2f} ms a step", "driver, GB", "worker, GB", "on disk, GB")
    for job, years in (run.split(":") for run in args.runs):
        last = timeline.field("year")[0] + int(years) - 1
        steps = len(timeline.select(end=last))
        with tempfile.TemporaryDirectory() as folder:
            cost = measure(*arguments(job, args.archive, Path(folder, "out"), last, args.climatology, args.python))
            size = sum(path.stat().st_size for path in Path(folder).rglob("*")) / 1e9
        figures = (cost.seconds / ruler / steps, cost.driver_gb, cost.worker_gb, size)
        row(f"`{job}`", f"{steps:,}", f"{cost.seconds:.0f}", *(f"{one:.2f}" for one in figures))


def compare_answers(archive: Path, var: str, steps: int, ruler: float) -> None:
    """At 300 points all over the world, and for one variable. Two steps show what start-up takes."""
    header("job", "steps", "s", "of that, start-up", "rulers beyond start-up", "GB")
    with tempfile.TemporaryDirectory() as folder:
        sites = {"name": range(300), "lat": np.linspace(-55, 55, 300), "lon": np.linspace(-175, 175, 300)}
        pd.DataFrame(sites).to_csv(Path(folder, "sites.csv"), index=False)
        measure("-m", "ardask", "detect", archive, "--scheme=tempest", "-o", "tags", cwd=Path(folder))
        second = pd.read_csv(Path(folder, "tags/steps.csv"))["time"][1]
        for job, option in (("sites", "--at=sites.csv"), ("attribute", f"--var={var}")):
            command = ("-m", "ardask", job, "tags", "--data", archive, option, "-o", job, "--workers", WORKERS)
            whole, start = (measure(*command, *end, cwd=Path(folder)) for end in ((), ("--end", second)))
            beyond = (whole.seconds - start.seconds) / ruler / steps
            row(
                f"`{job}`",
                f"{steps:,}",
                *(f"{one:.1f}" for one in (whole.seconds, start.seconds, beyond, whole.peak_gb)),
            )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("archive", type=Path)
    parser.add_argument("--kernels", action="store_true", help="time those too, which needs a --climatology")
    parser.add_argument("--parameters", type=Path, help="TECA-BARD's published ensemble, for its kernel")
    parser.add_argument("--climatology", type=Path, help="of the archive, for the schemes that need one")
    parser.add_argument("--runs", nargs="*", default=["tempest:10", "bard:10"], metavar="SCHEME|climatology:YEARS")
    parser.add_argument("--python", action="store_true", help="call the function with no cluster, and not the command")
    parser.add_argument("--answers", metavar="VARIABLE", help="also time sites, and attribute on this variable")
    args = parser.parse_args()
    source = open_source(args.archive, WHOLE_INPUT, ardask.Cluster.ambient().map, (IVT, EAST_IVT, NORTH_IVT, IWV))
    ruler = libraries.timed_apart(args.archive, ANCHORS if "ARTMIP" in source.reference.path else None, 2928)
    if args.kernels:
        with threadpool_limits(1):
            compare_kernels(source[:32], args.parameters, args.climatology)
    compare_commands(args, source.timeline, ruler)
    if args.answers:
        compare_answers(args.archive.absolute(), args.answers, len(source), ruler)


if __name__ == "__main__":
    main()
