"""Sphinx's settings for `make docs`, which builds the manual and the reference into one site.

The pages are plain Markdown that reads as well in the repository, so the site's root is the repository's.
"""

import inspect
import re
import shutil
import tomllib
from pathlib import Path

from sphinx.ext.napoleon import Config, GoogleDocstring
from sphinx.util.logging import getLogger

project, author = "meshcorr", "the meshcorr contributors"
release = tomllib.loads(Path("../pyproject.toml").read_text("utf-8"))["project"]["version"]
extensions = ["myst_parser", "sphinx.ext.autodoc"]

root_doc = "README"
include_patterns = ["*.md", "assets/*.md", "docs/**"]
exclude_patterns = [".*", "build", "out", "docs/contents.rst"]
myst_heading_anchors = 3
smartquotes_action = "D"  # dashes only, since the quotes in docstrings are Python's

default_role = "code"
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings say more, with shapes and units
autodoc_inherit_docstrings = False
autodoc_mock_imports = ["transformers"]  # slow to import

html_theme = "furo"
html_title = f"{project} {release}"
html_copy_source = html_show_copyright = False


def add_contents(app, page, source):
    if page == root_doc:
        source[0] = source[0].replace("[examples](examples)", "examples")  # a site has no folders to list
        source[0] += "\n```{eval-rst}\n.. include:: docs/contents.rst\n```\n"


def add_index(app, error):
    if error is None:
        shutil.copy(Path(app.outdir, f"{root_doc}.html"), Path(app.outdir, "index.html"))


def read_docstring(app, kind, name, thing, options, lines):
    """Turn Google's sections into Sphinx's, and warn of a function that leaves out one of its arguments.

    Napoleon is not loaded as an extension, which would take all before a colon for an attribute's type.
    """
    lines[:] = GoogleDocstring(
        lines, Config(napoleon_custom_sections=[("Attributes", "params_style")])
    ).lines()
    if kind in ("function", "method"):
        documented = re.findall(r"^:param [\\*]*(\w+):", "\n".join(lines), re.M)
        if missing := set(inspect.signature(thing).parameters) - {"self", "cls", *documented}:
            getLogger(__name__).warning("%s does not document %s", name, ", ".join(sorted(missing)))


def setup(app):
    app.connect("source-read", add_contents)
    app.connect("build-finished", add_index)
    app.connect("autodoc-process-docstring", read_docstring)
