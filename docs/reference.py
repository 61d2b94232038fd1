"""Write the API reference with pdoc, a page for each public module: `make docs`."""

import pkgutil
import sys
import warnings
from importlib import import_module
from pathlib import Path

import pdoc
import pdoc.render

import meshcorr

modules = [
    module.name
    for module in pkgutil.walk_packages(meshcorr.__path__, "meshcorr.")
    if "._" not in module.name and not module.name.startswith("meshcorr.cli")
]
for module in meshcorr, *map(import_module, modules):  # pdoc misses names that load on first use
    vars(module).update({name: getattr(module, name) for name in getattr(module, "__all__", ())})
warnings.filterwarnings("ignore", "The module specification")  # a package and its modules are both listed
warnings.filterwarnings("error", "Found .* but it does not resolve")
pdoc.render.configure(docformat="google", show_source=False, footer_text="meshcorr")
pdoc.pdoc("meshcorr", *modules, output_directory=Path(sys.argv[1]))
