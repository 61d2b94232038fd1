"""Write a map as one web page, to open in any browser. In a notebook, `match` alone shows the same."""

from pathlib import Path

import meshcorr

match = meshcorr.align(meshcorr.sample("dog"), meshcorr.sample("giraffe"))
page = Path("out/dog-to-giraffe.html")
page.parent.mkdir(exist_ok=True)
match.to_html(page)
print(f"Open {page} ({page.stat().st_size / 1e6:.1f} MB)")
