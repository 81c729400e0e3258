"""What the commands offer by name. The command line reads these, so nothing heavy is imported."""

from pathlib import Path

SCHEMES = PERSISTENCE, BARD, TEMPEST, REID = "persistence", "bard", "tempest", "reid"
BATCH_SYSTEMS = ("slurm", "pbs", "lsf", "sge")
PROJECTIONS = ("robinson", "polar", "equal-area", "lat-lon")
FIELDS = ("ivt", "iwv")  # of a map
ROLES = ("ivt", "iwv", "east", "north", "q", "u", "v", "ps")  # of --var
FILLERS = ("auto", "linear", "mf", "dmf1", "dmf2", "dmf3", "dmf4")

DEFAULT_REGION = "ne-pacific"
DEFAULT_LEVEL_STEP = 0.25  # kg m-2 between the region filter's levels
PRESETS = Path(__file__).parent / "presets"


def preset_names() -> list[str]:
    return sorted(path.stem for path in PRESETS.glob("*.toml"))
