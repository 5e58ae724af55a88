"""The smooth surface that best fits a picture of values: the one sparse solve that mattes, depth and fills all use."""

import numpy as np

_ANCHOR = 1e-9  # the weight that holds a pixel which nothing else does


def fit_membrane(
    values: np.ndarray, weight: np.ndarray, links: np.ndarray, free: np.ndarray, slopes: np.ndarray | None = None
) -> np.ndarray:
    """Least squares between each pixel's `values` (H, W, ...), by `weight` (H, W), and its neighbours, by `links`.

    `links` (2, H, W) tie each pixel to the one on its right and to the one below: to be equal, or to differ by
    `slopes`, like `steps`. Only `free` pixels change.
    """
    from scipy import sparse
    from scipy.sparse.linalg import splu

    fitted, weight, width = values.astype(np.float32), weight.astype(np.float64), free.shape[1]
    if not free.any():
        return fitted
    # Each link with a free end is a row of differences.
    is_live = steps(free.view(np.int8)).astype(bool) | free
    is_live[0, :, -1] = is_live[1, -1] = False
    way, first = np.nonzero(is_live.reshape(2, -1))
    ends = np.stack([first, first + np.where(way, width, 1)], 1).ravel()
    signed = np.sqrt(links[is_live].astype(np.float64))[:, None] * (1, -1)
    differences = sparse.csr_array((signed.ravel(), ends, 2 * np.arange(len(first) + 1)), (len(first), free.size))

    ours, held = differences[:, np.flatnonzero(free)], weight[free] + _ANCHOR
    fixed = np.where(free.reshape(-1, 1), 0, fitted.reshape(free.size, -1))
    rises = 0 if slopes is None else signed[:, :1] * slopes[is_live].reshape(len(first), fixed.shape[1])
    wanted = held[:, None] * fitted[free].reshape(len(held), -1) - ours.T @ (differences @ fixed + rises)
    system = (ours.T @ ours + sparse.diags_array(held)).tocsc()
    solution = splu(system, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True}).solve(wanted)
    fitted[free] = solution.reshape(fitted[free].shape)
    return fitted


def steps(values: np.ndarray) -> np.ndarray:  # (H, W, ...) -> (2, H, W, ...)
    """The change from each pixel to the one on its right, and to the one below; 0 at the border."""
    return np.stack([np.diff(values, axis=1, append=values[:, -1:]), np.diff(values, axis=0, append=values[-1:])])
