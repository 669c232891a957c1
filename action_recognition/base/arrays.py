"""Names for the array types that cross module boundaries, and views of tables."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.floating[Any]]
Ints: TypeAlias = NDArray[np.integer[Any]]
NamedArrays: TypeAlias = dict[str, NDArray[Any]]


def columns(table: NDArray[Any]) -> Any:
    """Those along the last axis. One row gives plain numbers, on which arithmetic is far faster."""
    return table[0].tolist() if table.shape[:-1] == (1,) else np.moveaxis(table, -1, 0)


def from_columns(each: Sequence[Any]) -> Floats:
    """The table of which `columns` gives these."""
    table = np.array(each)
    return table[None] if table.ndim == 1 else np.moveaxis(table, 0, -1)
