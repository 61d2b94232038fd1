"""Mending a grown map with limbs from others. Each is best near its own seed, and strays at the joints."""

import numpy as np
from numba import njit

from meshcorr.matching.auto.pair import Pair
from meshcorr.matching.auto.search.layouts import Growth, growth_defect, node_images, settled
from meshcorr.matching.auto.search.patches import BEYOND


def grafted(pair: Pair, stock: Growth, donors: list[Growth]) -> Growth:
    """The stock after some rounds, in each of which it takes the one graft that betters it most."""
    a, b, settings = pair.a.lattice, pair.b.lattice, pair.settings
    images, nodes = node_images(pair, donors), len(a.nearest)
    between, node_of = a.distances[:nodes, :nodes], a.distances[:nodes].argmin(axis=0)
    nearness, by_distance = np.exp(-np.square(between / settings.graft_reach)), np.argsort(between, axis=1)

    def charges(growth: Growth) -> np.ndarray:
        return growth.misfits[:nodes] + settings.missing_site * (growth.feet[:nodes, BEYOND] > 0)

    offered = np.array([charges(each) for each in donors])
    is_alike = np.abs(np.log([each.scale / stock.scale for each in donors])) < settings.graft_scale
    is_tried = np.zeros(len(donors), bool)
    for _ in range(settings.grafting_rounds):
        gaps = b.distances[node_images(pair, [stock]), images] / stock.scale
        # Only where a donor lies elsewhere has it anything to give.
        savings = (charges(stock) - offered) * is_alike[:, None] * np.minimum(gaps / settings.graft_gap, 1)
        orders = by_distance[(savings @ nearness).argmax(axis=1)]
        gains, taken = _best_scions(orders, savings, settings.seam_cost * gaps.astype(float))
        trials = [stock := settled(pair, stock.motions.copy(), stock.feet.copy(), stock.scale, 2)]
        for k in np.argsort(-gains * ~is_tried)[: settings.grafts]:
            motions = np.where(taken[k, :, None, None], donors[k].motions, stock.motions)
            feet = np.where(taken[k, node_of, None], donors[k].feet, stock.feet)
            trials.append(settled(pair, motions, feet, stock.scale, 8))
            is_tried[k] = True
        stock = min(trials, key=lambda each: growth_defect(pair, each))
    return settled(pair, *stock[:3], settings.sweeps[1])


@njit(cache=True, nogil=True, fastmath=True)
def _best_scions(orders: np.ndarray, savings: np.ndarray, seams: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each donor, the gain (c,) and the nodes (c, nodes) of its best ball, whose nodes come in `orders`.

    A ball gains the savings inside it, less the mean cost of the seam at the five nodes on its edge.
    """
    count, nodes = savings.shape
    gains, taken = np.full(count, -1e9), np.zeros((count, nodes), np.bool_)
    for k in range(count):
        total, last = 0.0, -1
        for n in range(min(nodes * 2 // 3, nodes - 4)):
            total, seam = total + savings[k, orders[k, n]], 0.0
            for m in range(n, n + 5):
                seam += seams[k, orders[k, m]] / 5
            if n >= 3 and total - seam > gains[k]:
                gains[k], last = total - seam, n
        for n in range(last + 1):
            taken[k, orders[k, n]] = True
    return gains, taken
