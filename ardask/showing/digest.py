"""What a report needs of a catalogue's tables, which may be too long to hold."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

STRONGEST = 6
_ROWS_AT_ONCE = 50_000
_NUMBERS = ["lat", "lon", "duration_hours", "length_km", "width_km", "cut_short", "south_lat", "north_lat"]
_NUMBERS += ["ar_scale", "spell_hours", "spell_peak_ivt", "ar_hours"]
_STRENGTHS = ("peak_ivt", "peak_iwv", "duration_hours")


@dataclass(frozen=True)
class Digest:
    """The digest of a table of events, landfalls or tracks."""

    rows: pd.DataFrame  # the ``year`` and ``month`` in which each starts, and those of _NUMBERS that it has
    strongest: pd.DataFrame  # whole rows, at most one of a track
    strength: str

    @classmethod
    def of(cls, path: Path, first_choice: str) -> Self:
        """``first_choice`` is the strength to rank by, if the table has it."""
        rows, strongest = [], None
        with pd.read_csv(path, chunksize=_ROWS_AT_ONCE, dtype={"start": str, "tracks": str, "member": str}) as parts:
            for part in parts:
                part = part.rename(columns={"landfall_lat": "lat", "landfall_lon": "lon"})
                if "peak_lat" in part:
                    part["lat"], part["lon"] = part["peak_lat"], part["peak_lon"]
                strength = next(name for name in (first_choice, *_STRENGTHS) if name in part)
                codes, months = pd.factorize(part["start"].str[:-12])
                year, month = np.array([one.rsplit("-", 1) for one in months], np.int32).reshape(-1, 2)[codes].T
                rows.append(part.filter(_NUMBERS).astype(np.float32).assign(year=year, month=month))
                strongest = pd.concat([strongest, part]).sort_values(strength, ascending=False, kind="stable")
                strongest = strongest.drop_duplicates("event" if "event" in part else "track").head(STRONGEST)
        return cls(pd.concat(rows, ignore_index=True), strongest, strength)


def object_sizes(path: Path) -> pd.DataFrame:
    return pd.read_csv(path, usecols=["length_km", "width_km", "cut_short"], dtype=np.float32)
