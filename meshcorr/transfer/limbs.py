"""The limbs of a rig, as its skin joins the bones, and which of them are legs."""

from typing import NamedTuple

import numpy as np

# Shares of the skin. Less is a toe or an ear, which goes with what bears it.
SMALLEST_LIMB = 0.015  # on the legs and the bones that bear them, as a tail is
SMALLEST_BRANCH = 0.05  # elsewhere, as an arm is
END = 0.2  # of a limb's skin, if it has no sole


class Limb(NamedTuple):
    """An unbranched run of bones from the trunk. The last of the `chain` bears its end: a foot or a head."""

    chain: list[int]
    is_leg: bool = False


def loose_links(parents: np.ndarray, weights: np.ndarray) -> list[tuple[int, int]]:
    """(bone, holder) where the skin joins two bones that the skeleton does not, as a foot posed by IK is.

    `weights` (p, j) are those of points spread over the skin. A holder's own link, if it has one, comes
    before those that it holds.
    """
    shared, size, lineage = weights.T @ weights, weights.sum(axis=0), subtrees(parents).T
    np.fill_diagonal(shared, 0)
    # A chain is a bone with the descendants that are joined to it in the skin too.
    chain = np.arange(len(parents))
    for node, ties in enumerate(shared * lineage):
        if ties.max() > 0.05 * shared[node].max():
            chain[node] = chain[ties.argmax()]
    placed, links = chain == np.bincount(chain, size).argmax(), []
    placed |= lineage[placed].any(axis=0)
    free = (chain == np.arange(len(chain))) & ~placed
    while (ties := shared * free[:, None] * placed * ~lineage.T).any():
        bone, holder = map(int, np.unravel_index(ties.argmax(), ties.shape))
        links.append((bone, holder))
        placed |= chain == bone
        free &= ~lineage[placed].any(axis=0)
    return links


def linked(parents: np.ndarray, links: list[tuple[int, int]]) -> np.ndarray:
    """The parents (j,) with each loose bone under its holder."""
    parents = parents.copy()
    for bone, holder in links:
        parents[bone] = holder
    return parents


def subtrees(parents: np.ndarray) -> np.ndarray:
    """(j, j): row k marks node k and its descendants."""
    below = np.zeros((len(parents),) * 2, bool)
    for node in range(len(parents)):
        above = node
        while above >= 0:
            below[above, node], above = True, parents[above]
    return below


def find_limbs(parents: np.ndarray, weights: np.ndarray, is_sole: np.ndarray) -> list[Limb]:
    """The limbs of a skin of points with these weights (p, j). A leg has some that are `is_sole` (p,)."""
    below = subtrees(parents)
    share, soles = below @ weights.mean(axis=0), weights[is_sole].sum(axis=0)
    on_floor = below @ soles > 0.02 * soles.sum()
    large = share >= np.where(on_floor[parents], SMALLEST_LIMB, SMALLEST_BRANCH)
    branches = np.bincount(parents[large & (parents >= 0)], minlength=len(parents))
    limbs = []
    for tip in np.flatnonzero(large & (branches == 0)).tolist():
        chain = [tip]
        while (above := int(parents[chain[0]])) >= 0 and branches[above] == 1:
            chain.insert(0, above)
        while share[children := np.flatnonzero(parents == chain[-1])].any():
            chain.append(int(children[share[children].argmax()]))
        # The foot is the last bone that bears nearly all of the sole.
        held = (below @ soles)[chain]
        is_leg = bool(on_floor[chain[0]])
        count = (held >= 0.8 * held[0]).sum() if is_leg else (share[chain] >= END * share[chain[0]]).sum()
        limbs.append(Limb(chain[:count], is_leg))
    return limbs
