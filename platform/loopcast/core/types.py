"""Names for the array types that cross layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

type Array = NDArray[Any]
type Codes = NDArray[np.uint8]  # A, C, G, T = 0..3, anything else = 4
type Ints = NDArray[np.integer[Any]]
type Floats = NDArray[np.floating[Any]]
type Mask = NDArray[np.bool_]
