"""The choices that commands take by name. The command line reads these, so nothing heavy is imported."""

from pathlib import Path

SCHEMES = ("persistence", "bard", "tempest", "reid", "guan-waliser", "mundhenk", "wille", "wille-iwv")
PERSISTENCE, BARD, TEMPEST, REID, GUAN_WALISER, MUNDHENK, WILLE, WILLE_IWV = SCHEMES
ALL, IN_ALL = "all", SCHEMES[:6]  # The polar ones look elsewhere.
RELATIVE_SCHEMES = SCHEMES[4:]  # which need a climatology
CONSENSUS = "consensus"
BATCH_SYSTEMS = ("slurm", "pbs", "lsf", "sge")
PROJECTIONS = ("robinson", "polar", "equal-area", "lat-lon")
FIELDS = ("ivt", "iwv")  # of a map
MAP_PARTS = ("axis", "numbers", "title", "path", "landfalls", "arrows", "legend")  # that may be left out
ROLES = ("ivt", "iwv", "east", "north", "q", "u", "v", "ps")  # of --var
FILLERS = ("auto", "linear", "mf", "dmf1", "dmf2", "dmf3", "dmf4")

DEFAULT_REGION = "ne-pacific"
DEFAULT_LEVEL_STEP = 0.25  # kg m-2 between the region filter's levels
PRESETS = Path(__file__).parent / "presets"


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))
