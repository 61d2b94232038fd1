"""Write the API reference with pdoc, a page for each public module: `make docs`."""

import pkgutil
import sys
import warnings
from pathlib import Path

import pdoc
import pdoc.render

import meshcorr

modules = [
    module.name
    for module in pkgutil.walk_packages(meshcorr.__path__, "meshcorr.")
    if "._" not in module.name and not module.name.startswith("meshcorr.cli")
]
warnings.filterwarnings("error", "Error importing")
pdoc.render.configure(docformat="google", show_source=False, footer_text="meshcorr")
pdoc.pdoc("meshcorr", *modules, output_directory=Path(sys.argv[1]))
