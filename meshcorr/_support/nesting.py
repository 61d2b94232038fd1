"""Nested values as the named arrays of an archive, without pickles.

The nest is a JSON list of nodes [kind, content], children before parents, beside its arrays. A value that
occurs twice is stored once, and comes back as one object.
"""

import json
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

_CONTAINERS: dict[str, type] = {"tuple": tuple, "dict": dict}


def _refuse(value: Any) -> tuple[str, Any]:
    raise TypeError(f"an archive cannot hold a {type(value).__name__}")


def flattened(
    nest: Any, take_apart: Callable[[Any], tuple[str, Any]] = _refuse, given: Sequence[Any] = ()
) -> dict[str, np.ndarray]:
    """The arrays for a nest of tuples, dicts, arrays, numbers, strings and None.

    `take_apart` gives the kind and the parts of any other value. Those that are `given` are only referred to.
    """
    nodes: list[tuple[str, Any]] = []
    arrays = {}
    seen = {id(value): (k, value) for k, value in enumerate(given)}  # holding a value keeps its id from reuse

    def number(value: Any) -> int:
        if id(value) not in seen:
            if isinstance(value, np.ndarray | np.generic):
                arrays[f"node_{len(given) + len(nodes)}"] = np.asarray(value)
                node: tuple[str, Any] = "array" if isinstance(value, np.ndarray) else "scalar", None
            elif isinstance(value, str | int | float | None):
                node = "plain", value
            elif type(value) in _CONTAINERS.values():
                node = type(value).__name__, [*map(number, value.items() if type(value) is dict else value)]
            else:
                kind, parts = take_apart(value)
                node = kind, [*map(number, parts)]
            seen[id(value)] = len(given) + len(nodes), value
            nodes.append(node)
        return seen[id(value)][0]

    number(nest)
    return arrays | {"nodes": np.frombuffer(json.dumps(nodes).encode(), np.uint8)}


def nested(
    arrays: Mapping[str, np.ndarray],
    put_together: Callable[[str, list], Any] = lambda kind, parts: tuple(parts),
    given: Sequence[Any] = (),
) -> Any:
    """The reverse of `flattened`, where `put_together` undoes `take_apart`."""
    values = list(given)
    for kind, content in json.loads(arrays["nodes"].tobytes()):
        if kind in ("array", "scalar"):
            array = arrays[f"node_{len(values)}"]
            values.append(array if kind == "array" else array[()])
        elif kind == "plain":
            values.append(content)
        elif kind in _CONTAINERS:
            values.append(_CONTAINERS[kind](values[k] for k in content))
        else:
            values.append(put_together(kind, [values[k] for k in content]))
    return values[-1]
