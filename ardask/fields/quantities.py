"""What can be read from a file."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Quantity:
    key: str  # its name in a lazy Dataset
    title: str = field(compare=False)
    names: tuple[str, ...] = field(compare=False)  # in lower case
    standard_names: tuple[str, ...] = field(default=(), compare=False)
    units: str = field(default="", compare=False)
    factors: Mapping[str, float] = field(default_factory=dict, compare=False)  # by unit, as `spelling` writes it
    limits: tuple[float, float] = field(default=(0, np.inf), compare=False)
    extreme: float = field(default=np.inf, compare=False)  # a size that only the core of a storm can pass
    role: str = field(default="", compare=False)  # by which --var names it
    tolerance: float = field(default=0, compare=False)  # by which two copies of a step may differ
    default: bool | None = field(default=None, compare=False)  # of a flag, where no file gives it
    beside: tuple[str, ...] = field(default=(), compare=False)  # a flag is only read where these variables are too
    on_levels: bool = field(default=False, compare=False)
    cliff: float = field(default=0, compare=False)  # a value that never stands right beside a plateau of zeros

    @property
    def is_physical(self) -> bool:
        """Whether it has units. In a map of tags, flags are the values and an empty step is normal."""
        return bool(self.units)

    @property
    def is_any(self) -> bool:
        """Whether it is whatever the user names, of which nothing is known."""
        return not self.names

    @property
    def is_signed(self) -> bool:
        return self.limits[0] == -self.limits[1]

    @property
    def is_length(self) -> bool:
        """Whether it is the length of a vector."""
        return self.role == "ivt"

    @property
    def is_flag(self) -> bool:
        return self.default is not None

    @property
    def dtype(self) -> type:
        return np.bool_ if self.is_flag else np.float32

    def typed(self, values: NDArray[np.float32]) -> NDArray[Any]:
        return values > 0 if self.is_flag else values


IWV = Quantity(
    "IWV",
    "water vapour",
    (
        "iwv",
        "tqv",
        "tcwv",
        "prw",
        "tmq",
        "pr_wtr",
        "pwat",
        "atmosphere_water_vapor_content",
        "total_column_water_vapour",
        "vapwaterpath",
        "precipw",
        "precipitable_water_entire_atmosphere_single_layer",
    ),
    (
        "atmosphere_mass_content_of_water_vapor",
        "atmosphere_water_vapor_content",
        "lwe_thickness_of_atmosphere_mass_content_of_water_vapor",
        "total_precipitable_water_vapor",
    ),
    "kg m-2",
    {"kgm-2": 1, "mm": 1, "cm": 10, "gcm-2": 10, "m": 1000, "gm-2": 1e-3},
    limits=(-20, 150),
    extreme=100,
    role="iwv",
    cliff=5,
    tolerance=0.01,  # Two downloads of one ERA5 step are packed differently, and so differ by up to about 0.002.
)
_TRANSPORT: dict[str, Any] = {
    "units": "kg m-1 s-1",
    "factors": {"kgm-1s-1": 1, "kgs-1m-1": 1, "kgms-1": 1},  # The last is kg/(m s).
    "tolerance": 0.5,
    "extreme": 3000,
    "cliff": 100,
}
# Not WeatherBench2's integrated_vapor_transport, which is an integral over hPa.
IVT = Quantity("IVT", "vapour transport", ("ivt", "wvf"), limits=(-50, 10_000), role="ivt", **_TRANSPORT)
EAST_IVT, NORTH_IVT = (
    Quantity(
        key,
        f"{way}ward vapour transport",
        (*names.split(), f"vertical_integral_of_{way}ward_water_vapour_flux"),
        tuple(f"{way}ward_atmosphere_{what}_transport_across_unit_distance" for what in ("water_vapor", "water")),
        limits=(-10_000, 10_000),
        role=way,
        **_TRANSPORT,
    )
    for key, way, names in (
        ("uIVT", "east", "uivt viwve p71.162 uflxqv tuq intuaw uflux zonalvapflux ivt_u ivtu ivt_x ivtx ivt_east"),
        (
            "vIVT",
            "north",
            "vivt viwvn p72.162 vflxqv tvq intvaw vflux meridionalvapflux ivt_v ivtv ivt_y ivty ivt_north",
        ),
    )
)
HUMIDITY = Quantity(
    "q",
    "specific humidity",
    ("q", "qv", "qvapor", "hus", "sphum", "shum", "spfh", "specific_humidity", "specific_humidity_isobaric"),
    ("specific_humidity",),
    "kg kg-1",
    {"kgkg-1": 1, "1": 1, "gg-1": 1, "gkg-1": 1e-3},
    limits=(-0.005, 0.06),
    extreme=0.045,
    role="q",
    tolerance=2e-6,
    on_levels=True,
    cliff=2e-3,
)
EAST_WIND, NORTH_WIND = (
    Quantity(
        key,
        f"{way} wind",
        (
            *(
                key + end
                for end in ("", "a", "wnd", "grd", "comp", "_component_of_wind", "-component_of_wind_isobaric")
            ),
            of_mpas,
        ),
        (f"{way}_wind", f"grid_{way}_wind", f"{axis}_wind"),
        "m s-1",
        {"ms-1": 1, "msec-1": 1, "knots": 1852 / 3600, "knot": 1852 / 3600, "kt": 1852 / 3600},
        limits=(-250, 250),
        extreme=150,
        role=key,
        tolerance=0.01,
        on_levels=True,
        cliff=10,
    )
    for key, way, axis, of_mpas in (
        ("u", "eastward", "x", "ureconstructzonal"),
        ("v", "northward", "y", "ureconstructmeridional"),
    )
)
LOGARITHM = "lnsp"  # ECMWF gives this in place of the surface pressure, on its model levels
SURFACE_PRESSURE = Quantity(
    "ps",
    "surface pressure",
    ("ps", "sp", "pres", "psfc", "surface_pressure", "pressure_surface", "pres_sfc", "aps", LOGARITHM),
    ("surface_air_pressure",),
    "Pa",
    dict.fromkeys(("pa", "pascal", "pascals"), 1.0)
    | dict.fromkeys(("hpa", "hectopascal", "hectopascals", "hectopascalhpa"), 100.0)
    | dict.fromkeys(("mb", "mbar", "millibar", "millibars"), 100.0)
    | {"kpa": 1000.0},
    limits=(25_000, 115_000),
    extreme=115_000,
    role="ps",
    tolerance=2,
    cliff=20_000,
)
# On levels that have no coefficients. WRF and MPAS may give a base, and only the departure from that.
AIR_PRESSURE, BASE_PRESSURE = (
    Quantity(
        key,
        title,
        tuple(names.split()),
        units="Pa",
        factors=SURFACE_PRESSURE.factors,
        limits=(-20_000, 115_000),
        extreme=115_000,
        tolerance=2,
        on_levels=True,
        cliff=np.inf,
    )
    for key, title, names in (
        ("p", "air pressure", "p pressure pres pfull pl air_pressure pressure_p"),
        ("pb", "base pressure", "pb pressure_base"),
    )
)
ANY_FIELD = Quantity("field", "the field", ())
TAGS = Quantity("ar_binary_tag", "AR tags", ("ar_binary_tag", "shapemap"))
CELL_PROBABILITY = Quantity("ar_probability", "AR probabilities", ("ar_probability",))
CELL_PERSISTENCE = Quantity("ar_persistence", "AR persistence", ("ar_persistence",))
ESTIMATED = Quantity("filled", "gap-filling flags", ("filled",), default=False, beside=("domain",))
DOMAIN = Quantity("domain", "a domain", ("domain",), default=True, beside=("filled",))
COVERAGE = Quantity("ar_binary_mask", "a catalogue's coverage", ("ar_binary_mask",), default=True)

KNOWN = (IWV, IVT, TAGS, CELL_PROBABILITY, CELL_PERSISTENCE)
BY_ROLE = {one.role: one for one in (IVT, IWV, EAST_IVT, NORTH_IVT, HUMIDITY, EAST_WIND, NORTH_WIND, SURFACE_PRESSURE)}
WATER_VAPOUR = (IWV, ESTIMATED, DOMAIN)
FLUX = (IVT, EAST_IVT, NORTH_IVT)
CATALOGUE = (TAGS, COVERAGE)
