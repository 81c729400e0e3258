"""From what a user says of schemes, and what catalogues remember, to the schemes and the input that they read."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
import xarray as xr

from ardask.climate.file import Climatology, Given
from ardask.climate.making import Record
from ardask.core.choices import ALL, BARD, IN_ALL, PERSISTENCE, SCHEMES, WILLE, WILLE_IWV
from ardask.core.errors import ArdaskError, UnfitError, require_choice
from ardask.core.region import WHOLE_INPUT, Region
from ardask.detectors.relative import RelativeScheme
from ardask.detectors.scheme import Scheme
from ardask.detectors.schemes import PARAMETERS_COPY, SCHEME_CLASSES
from ardask.engine.cluster import Cluster
from ardask.fields.lineage import LEVELS
from ardask.fields.naming import var_text, with_roles
from ardask.fields.quantities import FLUX, IWV, NORTH_IVT, Quantity
from ardask.formats.containers import AbsentError
from ardask.formats.stores import CATALOGUE_STORE, CLIMATOLOGY_COPY, holds_several, read_attributes
from ardask.publishing.building import coast_cells
from ardask.reading.indexing import NothingFoundError
from ardask.reading.opening import Inputs, open_source
from ardask.reading.source import Source
from ardask.tabular.tables import Table

Names = str | Sequence[str]  # of schemes: one, several with commas between them, or a list


def scheme_names(given: Names | None) -> list[str]:
    """The names, in the order of SCHEMES, and then ``all`` if that is among them."""
    text = given if isinstance(given, str) else ",".join(given or ())
    names = [one.replace("_", "-") for one in re.split(r"[,\s]+", text.lower()) if one]
    for name in names:
        require_choice("scheme", name, (*SCHEMES, ALL))
    return [one for one in (*SCHEMES, ALL) if one in names]


def made_with(folder: Path | None) -> dict[str, Any]:
    """The parameters of any catalogue there."""
    return read_attributes(folder / CATALOGUE_STORE).get("parameters", {}) if folder else {}


def fields_for(keys: Collection[str]) -> tuple[Quantity, ...]:
    if [*keys] == [WILLE_IWV]:
        return SCHEME_CLASSES[WILLE_IWV].fields
    return (*FLUX, IWV) if WILLE_IWV in keys else FLUX


@dataclass(frozen=True)
class Request:
    folders: Mapping[str, Path | None]  # for each scheme, where its catalogue is or will be. "" is the default scheme
    optional: Collection[str]  # those that are left out where the input does not suit them
    settings: Mapping[str, Any]
    parameters: Table | None
    climatology: Given | None

    @classmethod
    def of_one(cls, names: Sequence[str], folder: Path | None, *given: Any) -> Self:
        made = made_with(folder).get("scheme")
        remembered = made if made in SCHEMES else ""
        return cls({names[0] if names else remembered: folder}, (), *given)

    @classmethod
    def of_several(cls, names: Sequence[str], folder: Path, *given: Any) -> Self:
        """A scheme that the folder has stays among them."""
        needed = {*names, *(key for key in SCHEMES if holds_several(folder) and made_with(folder / key))}
        optional = [key for key in IN_ALL if ALL in names and key not in needed]
        return cls({key: folder / key for key in SCHEMES if key in needed or key in optional}, optional, *given)

    def open(self, inputs: Inputs, cluster: Cluster, selection: Mapping[str, Any]) -> Source:
        keys = [*filter(None, self.folders)]
        try:
            return open_fields(inputs, fields_for(keys), cluster, selection)
        except ArdaskError as error:
            if keys != [WILLE] or getattr(error, "faults", None):
                raise
            # IVT gives wille only its strengths.
            try:
                return open_source(inputs, WHOLE_INPUT, cluster.map, (NORTH_IVT,), several=True, **selection)
            except ArdaskError:
                raise error from None

    def schemes(self, source: Source, coast: Region | None, work: Path, cluster: Cluster) -> Chosen:
        """The schemes, each with any climatology that it needs. One that is lacking is made in the folder ``work``."""
        default = BARD if source.grid.is_global or self.parameters is not None else PERSISTENCE
        folders = {key or default: folder for key, folder in self.folders.items()}
        self._require_use(folders)
        settings = self._settings_of(folders)
        record = Record(source)
        chosen = Chosen()
        lacking: list[RelativeScheme] = []
        for key, folder in folders.items():
            try:
                scheme = self._scheme(key, folder, settings[key])
                scheme.require_fields(source)
                coast_cells(coast, source, scheme.coverage(source.grid))
                if isinstance(scheme, RelativeScheme):
                    if climatology := self._climatology(scheme, folder, source):
                        scheme.climatology = climatology
                    else:
                        Scheme.admit(scheme, source)
                        scheme.cadence(source.timeline)
                        record.require(scheme.variables, np.unique(source.timeline.field("month")).tolist())
                        lacking.append(scheme)
                chosen.schemes[key] = scheme
            except UnfitError as error:
                if key not in self.optional:
                    raise UnfitError(str(error) if key in str(error) else f"with {key}, {error}") from None
                chosen.notes.append(f"Left out: {key}, since {error}.")
        if not chosen.schemes:
            raise ArdaskError("\n".join(["no scheme suits this input.", *chosen.notes]))
        if lacking:
            made = record.make([name for one in lacking for name in one.variables], work, cluster)
            for scheme in lacking:
                scheme.climatology = made.only(scheme.variables)
                chosen.notes.append(
                    f"The climatology of {scheme.key} was made from this input, {source.timeline.period}. It is kept "
                    f"as {CLIMATOLOGY_COPY}, and stays as it is when the record grows."
                )
        return chosen

    def _require_use(self, keys: Collection[str]) -> None:
        if self.parameters is not None and BARD not in keys:
            raise ArdaskError("--parameters gives an ensemble for bard; other schemes' thresholds are set with --set")
        if self.climatology is not None and not any(issubclass(SCHEME_CLASSES[key], RelativeScheme) for key in keys):
            raise ArdaskError(
                f"--climatology is for guan-waliser, mundhenk, wille and wille-iwv, and not for {' or '.join(keys)}; "
                "choose one with --scheme"
            )

    def _settings_of(self, keys: Collection[str]) -> dict[str, dict[str, Any]]:
        """Each scheme's settings. A name that two schemes share is given as SCHEME.NAME."""
        settings: dict[str, dict[str, Any]] = {key: {} for key in keys}
        for given, value in self.settings.items():
            owner, _, name = given.lower().replace("-", "_").rpartition(".")
            among = [key for key in keys if owner.replace("_", "-") in ("", key)]
            owners = [key for key, scheme in SCHEME_CLASSES.items() if name in scheme.known]
            takers = [key for key in among if key in owners]
            if len(takers) > 1:
                raise ArdaskError(
                    f"{name} is a setting of {' and of '.join(takers)}; say whose, as in {takers[0]}.{name}"
                )
            if not takers:
                elsewhere = f". It is a setting of --scheme {' and of '.join(owners)}" if owners else ""
                if len(among) == 1:
                    known = ", ".join(SCHEME_CLASSES[among[0]].known)
                    raise ArdaskError(f"{among[0]} has no setting {given!r}; it has {known}{elsewhere}")
                raise ArdaskError(f"none of {', '.join(keys)} has a setting {given!r}{elsewhere}")
            settings[takers[0]][name] = value
        return settings

    def _scheme(self, key: str, folder: Path | None, settings: Mapping[str, Any]) -> Scheme:
        """What is left unsaid is as its catalogue was made."""
        scheme = SCHEME_CLASSES[key]
        made = made_with(folder)
        parameters = self.parameters
        if folder and made.get("scheme") == key:
            settings = {name: made[name] for name in scheme.known} | dict(settings)
            if parameters is None and (folder / PARAMETERS_COPY).exists():
                parameters = folder / PARAMETERS_COPY
        return scheme(settings, parameters)

    def _climatology(self, scheme: RelativeScheme, folder: Path | None, source: Source) -> Climatology | None:
        """The climatology that is given, or else its catalogue's own."""
        made, given = made_with(folder), self.climatology
        if made and made.get("scheme") != scheme.key:
            raise ArdaskError(f"{folder}: was made with different parameters: another scheme; choose another output")
        if given is None and not (folder and made):
            return None
        if not isinstance(given, xr.Dataset):
            given = Path(given or folder or "").expanduser()
            given = given / scheme.key if holds_several(given) else given
            given = given / CLIMATOLOGY_COPY if given.is_dir() else given
            if not given.exists():
                kind = UnfitError if self.optional and Path(str(self.climatology)).is_dir() else ArdaskError
                raise kind(
                    f"{given}: no such file; give a climatology, or a catalogue that has one, with --climatology"
                )
        climatology = Climatology.read(given, scheme.variables, source.reference.window)
        if made and climatology.digest != made["climatology"]:
            raise ArdaskError(
                f"{folder}: was made with another climatology than {climatology.name} holds, and that stays fixed; "
                + ("give the one that it was made with" if self.climatology is None else "leave out --climatology")
                + ", or choose another output"
            )
        return climatology


@dataclass(frozen=True)
class Chosen:
    schemes: dict[str, Scheme] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def open_fields(inputs: Inputs, fields: tuple[Quantity, ...], cluster: Cluster, selection: Mapping[str, Any]) -> Source:
    """Open the fields, with advice where transport is wanted, and the input has only water vapour."""
    try:
        return open_source(inputs, WHOLE_INPUT, cluster.map, fields, several=True, **selection)
    except (NothingFoundError, AbsentError) as error:
        if getattr(error, "faults", None) or with_roles(var_text(selection.get("var"))) or fields[0] == IWV:
            raise
        options: dict[str, Any] = {name: selection.get(name) for name in ("exclude", "grid", "working_grid")}
        try:
            vapour = open_source(inputs, WHOLE_INPUT, cluster.map, several=True, **options)
        except ArdaskError:
            raise error from None
        # Humidity on levels gives water vapour too, but what it lacks has been said better.
        if LEVELS not in vapour.lineage and var_text(selection.get("var")) in (None, vapour.reference.variable):
            raise ArdaskError(
                f"{vapour.reference.path}: has water vapour ({vapour.reference.variable}) but not its transport, IVT, "
                "which all schemes but the polar wille-iwv need. Give IVT too, or its components, or winds on levels; "
                "or give a --model. To get one, run `ardask detect` on a reanalysis that has IVT, then "
                "`ardask features` on it, and `ardask train --labels` with that catalogue"
            ) from None
        raise
