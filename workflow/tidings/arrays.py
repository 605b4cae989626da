"""Type names for arrays."""

from typing import Any

from numpy.typing import NDArray

Array = NDArray[Any]
# Formulae take floats, arrays or (for complex-step derivatives) complex numbers alike.
Numeric = Any
