"""How much memory is left, and refusing work that needs more."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath

from meshcorr.errors import InputError

# For version 2 and version 1 of Linux's control groups: the folder, the files of the limit and of the
# usage, and the entries of memory.stat for cached files, which the kernel gives up on demand.
_CONTROL_GROUPS = {
    "": ("memory.max", "memory.current", ("inactive_file", "active_file")),
    "memory": (
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_inactive_file", "total_active_file"),
    ),
}


def available_memory() -> int:
    """Bytes that this process can still take: within the machine, its container or job, and `ulimit -v`."""
    import psutil

    room = [psutil.virtual_memory().available]
    if sys.platform == "linux":
        process = psutil.Process()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            room.append(limit - process.memory_info().vms)
        with suppress(OSError):
            room += room_in_control_groups(Path("/proc/self/cgroup").read_text(), Path("/sys/fs/cgroup"))
    return max(min(room), 0)


def room_in_control_groups(membership: str, root: Path) -> Iterator[int]:
    """The bytes left under each limit on the listed groups, or on a group above them."""
    for line in membership.splitlines():
        _, controllers, path = line.split(":", 2)
        for controller in _CONTROL_GROUPS.keys() & controllers.split(","):
            limit, usage, cached = _CONTROL_GROUPS[controller]
            group = PurePosixPath(path.lstrip("/"))
            for folder in (root / controller / level for level in (group, *group.parents)):
                with suppress(OSError, ValueError):  # no such group in a container, or its limit is "max"
                    room = int((folder / limit).read_text()) - int((folder / usage).read_text())
                    counts = dict(map(str.split, (folder / "memory.stat").read_text().splitlines()))
                    yield room + sum(int(counts.get(name, 0)) for name in cached)


@contextmanager
def needing_memory(size: float, work: str, remedy: str) -> Iterator[None]:
    """Refuse at once a block that needs `size` bytes and cannot have them, and explain if it runs out."""
    if size > 2**24 and size > (room := available_memory()):
        raise InputError(
            f"{work} need {size / 2**30:.1f} GiB of memory and {room / 2**30:.1f} GiB is free: {remedy}"
        )
    try:
        yield
    except MemoryError:
        raise InputError(f"{work} need more memory than is free: {remedy}") from None
