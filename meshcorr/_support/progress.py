"""Progress bars for long work."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tqdm import tqdm


def progress(items: Iterable | None = None, *, label: str, total: int | None = None) -> "tqdm":
    """A bar that appears on a terminal once the work has lasted a second, and never in a log."""
    from tqdm import tqdm

    return tqdm(items, desc=label, total=total, delay=1.0, leave=False, disable=None)
