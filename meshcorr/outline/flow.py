"""Low-rank optical flow from one reference image to many (Garg, Roussos and Agapito 2013).

The flows u (2N, h, w), all x components first, and coefficient images v (R, h, w) minimise

    α Σₙ ∫‖dₙ(x + uₙ(x)) − d₀(x)‖  +  β ∫‖u(x) − Q v(x)‖²  +  Σᵢ ∫‖∇vᵢ(x)‖

for an orthonormal basis Q (2N, R). With the images linearised the energy is convex, and each of u and v
is found in turn by the primal-dual algorithm of Chambolle and Pock (2011).
"""

from collections.abc import Callable

import numpy as np
from numba import get_num_threads

from meshcorr._support.kernel import njit
from meshcorr._support.threads import in_shares

_FLOAT = np.float32


def refine_flow(
    reference: np.ndarray,
    images: np.ndarray,
    flow: np.ndarray,
    basis: np.ndarray,
    *,
    alpha: float,
    beta: float,
    warps: int,
    alternations: int,
) -> np.ndarray:
    """Lower the energy on one level, overwriting `flow` with u, and return v.

    `reference` (h, w, C) and `images` (N, h, w, C) are 8-bit, and are read as values in [0, 1].
    """
    terms = np.empty((len(images), reference.shape[0], 6, reference.shape[1]), _FLOAT)
    coefficients = combine(basis.T, flow)
    duals = np.zeros((len(coefficients), 2, *flow.shape[1:]), _FLOAT)
    smooth = np.empty_like(flow)
    for _ in range(warps):
        linearise(reference, images, flow, terms)
        for _ in range(alternations):
            fit_data(terms, combine(basis, coefficients, smooth), flow, alpha, beta, 8)
            denoise(combine(basis.T, flow), coefficients, duals, beta, 8)
    return coefficients


def combine(matrix: np.ndarray, images: np.ndarray, out: np.ndarray | None = None) -> np.ndarray:
    """Linear combinations (a, b) of images (b, h, w), as images (a, h, w)."""
    flat = None if out is None else out.reshape(len(out), -1)
    return np.matmul(matrix, images.reshape(len(images), -1), out=flat).reshape(-1, *images.shape[1:])


def linearise(reference: np.ndarray, images: np.ndarray, flow: np.ndarray, terms: np.ndarray) -> None:
    """Write the data term around `flow` as ‖(a·uₓ + b·uᵧ + c, d·uᵧ + e, f)‖, with a to f in (N, h, 6, w).

    This is a QR reduction of the C residuals, after which no step's cost depends on the channels.
    """
    _side_by_side(_linearise, len(images), reference, images, flow, terms)


@njit(cache=True, nogil=True, fastmath=True)
def _linearise(
    start: int, end: int, reference: np.ndarray, images: np.ndarray, flow: np.ndarray, terms: np.ndarray
) -> None:
    count, height, width, channels = images.shape
    for n in range(start, end):
        image = images[n]
        for y in range(height):
            for x in range(width):
                u, v = flow[n, y, x], flow[count + n, y, x]
                px, py = min(max(x + u, 0.0), width - 1.001), min(max(y + v, 0.0), height - 1.001)
                j, i = int(px), int(py)
                s, t = px - j, py - i
                xx = xy = yy = xr = yr = rr = 0.0
                for c in range(channels):
                    p00, p01, p10, p11 = (
                        image[i, j, c],
                        image[i, j + 1, c],
                        image[i + 1, j, c],
                        image[i + 1, j + 1, c],
                    )
                    if p00 | p01 | p10 | p11 | reference[y, x, c]:
                        top, bottom = float(p01) - p00, float(p11) - p10
                        gx, gy = top + t * (bottom - top), float(p10) - p00 + s * (bottom - top)
                        r = p00 + s * top + t * gy - reference[y, x, c]
                        xx, xy, yy = xx + gx * gx, xy + gx * gy, yy + gy * gy
                        xr, yr, rr = xr + gx * r, yr + gy * r, rr + r * r
                if xx + yy + rr == 0:
                    for k in range(6):
                        terms[n, y, k, x] = 0
                    continue
                a = np.sqrt(xx + 1e-6)
                b, first = xy / a, xr / a
                d = np.sqrt(max(yy - b * b, 0.0) + 1e-6)
                second = (yr - b * first) / d
                rest = np.sqrt(max(rr - first * first - second * second, 0.0))
                for k, term in enumerate((a, b, first - a * u - b * v, d, second - d * v, rest)):
                    terms[n, y, k, x] = term / 255


def fit_data(
    terms: np.ndarray, smooth: np.ndarray, flow: np.ndarray, alpha: float, beta: float, iterations: int
) -> None:
    """The step in u: for each pixel and shape, minimise α‖linearised residual‖ + β‖u − `smooth`‖²."""
    _side_by_side(_fit_data, len(terms), terms, smooth, flow, _FLOAT(alpha / (2 * beta)), iterations)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _fit_data(
    start: int,
    end: int,
    terms: np.ndarray,
    smooth: np.ndarray,
    flow: np.ndarray,
    pull: np.float32,
    iterations: int,
) -> None:
    count, height, _, width = terms.shape
    for n in range(start, end):
        ahead, duals = np.empty((2, width), _FLOAT), np.empty((3, width), _FLOAT)
        for y in range(height):
            u, v, gu, gv = flow[n, y], flow[count + n, y], smooth[n, y], smooth[count + n, y]
            for x in range(width):
                u[x] = ahead[0, x] = gu[x]
                v[x] = ahead[1, x] = gv[x]
                duals[0, x] = duals[1, x] = duals[2, x] = 0
            for _ in range(iterations):
                _data_iteration(terms[n, y], gu, gv, u, v, ahead, duals, pull)


@njit(cache=True, fastmath=True, error_model="numpy")
def _data_iteration(
    term: np.ndarray,
    gu: np.ndarray,
    gv: np.ndarray,
    u: np.ndarray,
    v: np.ndarray,
    ahead: np.ndarray,
    duals: np.ndarray,
    pull: np.float32,
) -> None:
    """One iteration on a row of pixels. With a primal step of 1 / 2β, the proximal map is a mean."""
    ahead_u, ahead_v, p, q, r = ahead[0], ahead[1], duals[0], duals[1], duals[2]
    half, one = _FLOAT(0.5), _FLOAT(1)
    for x in range(len(u)):
        a, b, d = term[0, x], term[1, x], term[3, x]
        sigma = one / (pull * (a * a + b * b + d * d) + _FLOAT(1e-6))
        p1 = p[x] + sigma * (a * ahead_u[x] + b * ahead_v[x] + term[2, x])
        q1 = q[x] + sigma * (d * ahead_v[x] + term[4, x])
        r1 = r[x] + sigma * term[5, x]
        shrink = one / np.sqrt(max(p1 * p1 + q1 * q1 + r1 * r1, one))
        p1, q1 = p1 * shrink, q1 * shrink
        p[x], q[x], r[x] = p1, q1, r1 * shrink
        u1, v1 = half * (u[x] + gu[x] - pull * a * p1), half * (v[x] + gv[x] - pull * (b * p1 + d * q1))
        ahead_u[x], ahead_v[x], u[x], v[x] = u1 + u1 - u[x], v1 + v1 - v[x], u1, v1


def denoise(targets: np.ndarray, images: np.ndarray, duals: np.ndarray, beta: float, iterations: int) -> None:
    """The step in v: move each of `images` towards the minimum of ∫‖∇v‖ + β∫(v − target)².

    `duals` (R, 2, h, w) start at zero, and carry the algorithm's state from one call to the next.
    """
    _side_by_side(_denoise, len(images), targets, images, duals, float(beta), iterations)


@njit(cache=True, nogil=True, fastmath=True, error_model="numpy")
def _denoise(
    start: int,
    end: int,
    targets: np.ndarray,
    images: np.ndarray,
    duals: np.ndarray,
    beta: float,
    iterations: int,
) -> None:
    _, height, width = images.shape
    tau = _FLOAT(0.25 / beta)
    sigma, fidelity, one = _FLOAT(beta / 2), _FLOAT(0.5), _FLOAT(1)
    for i in range(start, end):
        image, target, across, down = images[i], targets[i], duals[i, 0], duals[i, 1]
        ahead = np.empty((height + 1, width + 1), _FLOAT)
        ahead[:height, :width] = image
        shifted, nothing = np.zeros(width + 1, _FLOAT), np.zeros(width, _FLOAT)
        for _ in range(iterations):
            for y in range(height):
                row, below, p, q = ahead[y], ahead[min(y + 1, height - 1)], across[y], down[y]
                row[width] = row[width - 1]
                for x in range(width):
                    p1, q1 = p[x] + sigma * (row[x + 1] - row[x]), q[x] + sigma * (below[x] - row[x])
                    shrink = one / np.sqrt(max(p1 * p1 + q1 * q1, one))
                    p[x], q[x], shifted[x + 1] = p1 * shrink, q1 * shrink, p1 * shrink
                above, old, goal = down[y - 1] if y else nothing, image[y], target[y]
                for x in range(width):
                    divergence = shifted[x + 1] - shifted[x] + q[x] - above[x]
                    new = (old[x] + tau * divergence + fidelity * goal[x]) / (one + fidelity)
                    row[x], old[x] = new + new - old[x], new


def _side_by_side(kernel: Callable[..., None], count: int, *arguments: object) -> None:
    """`in_shares`, within any limit that the caller has set with `numba.set_num_threads`."""
    in_shares(kernel, count, *arguments, threads=get_num_threads())
