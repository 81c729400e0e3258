"""From a record to the file of limits that some schemes judge a step against."""

import shutil
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import xarray as xr

from ardask.climate.file import Climatology, month_names
from ardask.climate.making import READS, Record
from ardask.core.choices import ALL, RELATIVE_SCHEMES, WILLE, WILLE_IWV
from ardask.core.errors import ArdaskError, UnfitError
from ardask.core.files import PathLike, ResultFile
from ardask.core.region import WHOLE_INPUT
from ardask.core.words import counted
from ardask.detectors.relative import RelativeScheme
from ardask.detectors.scheme import Scheme
from ardask.detectors.schemes import SCHEME_CLASSES
from ardask.engine.cluster import Cluster
from ardask.fields.quantities import IVT, IWV, NORTH_IVT
from ardask.reading.opening import Inputs, open_source
from ardask.reading.source import Source
from ardask.workflows.choosing import Names, scheme_names

SUMMARY = "summary"


def make_climatology(
    inputs: Inputs,
    output: PathLike | None = None,
    *,
    scheme: Names | None = None,
    short: bool = False,
    cluster: Cluster | None = None,
    **selection: Any,
) -> xr.Dataset:
    """Make the limits of guan-waliser, mundhenk, wille and wille-iwv, as `ardask climatology` does.

    Args:
        inputs: Files, folders, globs, Zarr stores or xarray.
        output: A netCDF file. With one, a run on files that is cut off goes on where it was.
        scheme: One or several of those. By default, all that the input allows.
        short: Take a record of under three years.
        cluster: Where the work runs. By default the active Dask client, or else threads.
        **selection: `var`, `start`, `end`, `every`, `member`, `issued`, `grid` and `working_grid`.

    Returns:
        The climatology, which `detect_rivers` and `tag_rivers` take. Its attribute `summary` says what it holds.
    """
    names = scheme_names(scheme) or [ALL]
    cluster = cluster or Cluster.ambient()
    if others := [one for one in names if one not in (*RELATIVE_SCHEMES, ALL)]:
        raise ArdaskError(f"{others[0]} needs no climatology; choose from {', '.join(RELATIVE_SCHEMES)}")
    file = None if output is None else ResultFile.claimed(Path(output), "a climatology")
    schemes = {key: SCHEME_CLASSES[key]({}) for key in RELATIVE_SCHEMES if key in names or ALL in names}
    source = _open(inputs, schemes, ALL in names, cluster, selection | {"exclude": output})
    record = Record(source, short)
    served: dict[str, tuple[str, ...]] = {}
    refusals: dict[str, ArdaskError] = {}
    for key, detector in schemes.items():
        assert isinstance(detector, RelativeScheme)
        detector.cadence(Scheme.admit(detector, source).timeline)
        try:
            needed = READS[detector.variables[0]]
            if needed not in source.quantities or source.lacks(needed):
                raise UnfitError(f"{key} needs the {needed.title}; give that, or name it with --var {needed.role}=NAME")
            record.require(detector.variables)
            served[key] = detector.variables
        except UnfitError as error:
            if key in names:
                raise
            refusals[key] = error
    if not served:
        raise ArdaskError("\n".join(dict.fromkeys(map(str, refusals.values()))))
    with ExitStack() as stack:
        work = (
            file.path.with_name(f".{file.path.name}.work") if file else Path(stack.enter_context(TemporaryDirectory()))
        )
        made = record.make([name for variables in served.values() for name in variables], work, cluster)
        if file:
            with file.writing() as scratch:
                made.write(scratch)
            shutil.rmtree(work)
    lines = [f"{counted(len(source), 'step')}, {source.timeline.period}", *source.notes]
    lines += [f"For {key}: {_months_of(made.only(variables))}." for key, variables in served.items()]
    lines += [f"Left out: {key}, since {error}." for key, error in refusals.items()]
    return made.dataset().assign_attrs({SUMMARY: "\n".join(lines)})


def _open(inputs: Inputs, schemes: dict[str, Scheme], takes_any: bool, cluster: Cluster, selection: Any) -> Source:
    """With ``takes_any``, an input that lacks IVT may yet give one of the polar schemes' limits."""
    polar = {WILLE: NORTH_IVT, WILLE_IWV: IWV}
    fields = tuple(dict.fromkeys(polar.get(key, IVT) for key in schemes))
    errors = []
    for first in range(len(fields) if takes_any else 1):
        try:
            return open_source(inputs, WHOLE_INPUT, cluster.map, fields[first:], several=True, **selection)
        except ArdaskError as error:
            errors.append(error)
            if getattr(error, "faults", None) or selection.get("var"):
                break
    raise errors[0]


def _months_of(climatology: Climatology) -> str:
    return "every month" if len(climatology.months) == 12 else month_names(climatology.months)
