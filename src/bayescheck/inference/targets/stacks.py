"""Linear algebra on one small matrix for each group, at each of many points.

Matrices are arrays (..., row, column, group) and vectors (..., row, group). With the groups last,
each step is one long loop, where LAPACK would make a call for every matrix.
"""

import numpy as np

from bayescheck.core.arrays import Floats


def times(matrices: Floats, vectors: Floats) -> Floats:
    if matrices.shape[-2] == 1:
        return matrices[..., 0, :] * vectors
    return np.einsum("...abj,...bj->...aj", matrices, vectors)


def product(left: Floats, right: Floats) -> Floats:
    if left.shape[-2] == 1:
        return left * right
    return np.einsum("...abj,...bcj->...acj", left, right)


def shared_product(left: Floats, right: Floats) -> Floats:
    """Where `left` is (point, row, column), the same for every group."""
    if left.shape[2] == 1:
        return left[..., None] * right
    flat = left @ right.reshape(*right.shape[:-2], -1)
    return flat.reshape(*flat.shape[:2], *right.shape[-2:])


def transposed(matrices: Floats) -> Floats:
    return matrices.swapaxes(-3, -2)


def inverse_root(matrices: Floats, shift: Floats | float) -> tuple[Floats, Floats]:
    """L⁻¹ and log det L, where LL' is a positive semidefinite matrix plus `shift` times I.

    No pivot is below `shift`, so none is let fall below it by rounding.
    """
    size, left = matrices.shape[-2], matrices.copy()
    inverse, log_det = np.zeros_like(left), np.zeros_like(left[..., 0, 0, :])
    for a in range(size):
        scale = 1 / np.sqrt(np.maximum(left[..., a, a, :], 0) + shift)
        log_det -= np.log(scale)
        inverse[..., a, :a, :] *= scale[..., None, :]
        inverse[..., a, a, :] = scale
        if a + 1 < size:
            column = left[..., a + 1 :, a, None, :] * scale[..., None, None, :]
            left[..., a + 1 :, a + 1 :, :] -= column * transposed(column)
            inverse[..., a + 1 :, : a + 1, :] -= column * inverse[..., a, None, : a + 1, :]
    return inverse, log_det
