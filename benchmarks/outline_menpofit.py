"""Time menpofit on saved cases, and print JSON: `python outline_menpofit.py SET KIND FEATURES CASE...`.

`outline_fitting` runs this with the Python of menpofit's own environment, which docs/outlines.md describes.
"""

import json
import sys
import time
import warnings
from pathlib import Path
from typing import Any

import numpy as np


def main(folder: Path, kind: str, features: str, chosen: list[int]) -> None:
    warnings.simplefilter("ignore")
    from menpo.feature import fast_dsift, no_op
    from menpo.io import import_image
    from menpo.shape import PointCloud
    from menpofit.aam import HolisticAAM, LucasKanadeAAMFitter, PatchAAM

    def grey(name: str) -> Any:
        image = import_image(folder / name)
        return image.as_greyscale() if image.n_channels == 3 else image

    saved = json.loads((folder / "benchmark_init.json").read_text(encoding="utf-8"))
    model = (PatchAAM if kind == "patch" else HolisticAAM)(
        [grey(name) for name in saved["train"]],
        group="PTS",
        holistic_features=no_op if features == "grey" else fast_dsift,
        diagonal=150,
        scales=(0.5, 1),
    )
    modes = [min(count, len(saved["train"]) - 1) for count in (30, 100)]
    fitter = LucasKanadeAAMFitter(model, n_shape=[5, 15], n_appearance=modes)
    cases = [
        (grey(saved["cases"][n]["image"]), PointCloud(np.array(saved["cases"][n]["init_xy"])[:, ::-1]))
        for n in chosen
    ]
    fitter.fit_from_shape(*cases[0], max_iters=[1, 1])
    began = time.perf_counter()
    results = [fitter.fit_from_shape(image, start, max_iters=[25, 15]) for image, start in cases]
    seconds = (time.perf_counter() - began) / len(cases)
    print(
        json.dumps(
            {
                "seconds": seconds,
                "points": [result.final_shape.points[:, ::-1].tolist() for result in results],
            }
        )
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2], sys.argv[3], [int(case) for case in sys.argv[4:]])
