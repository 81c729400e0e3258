"""Names for the kinds of array that are used throughout."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Bools = NDArray[np.bool_]
Floats = NDArray[np.floating[Any]]
Maps = NDArray[np.float32]  # their last two axes are latitude and longitude
Rows = NDArray[np.intp]  # positions in a timeline
Numbers = NDArray[np.int32]  # of objects or tracks
