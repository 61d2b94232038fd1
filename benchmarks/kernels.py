"""List the kernels that the default matcher uses, for compiling them ahead: `make kernels`."""

import json
import os
import tempfile

if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as empty:
        os.environ |= {"NUMBA_CACHE_DIR": empty, "NUMBA_NUM_THREADS": "1"}  # before Numba is imported
        import meshcorr
        from meshcorr._support.compiling import LIST, record

        entries = record(lambda: meshcorr.align(meshcorr.sample("dog"), meshcorr.sample("giraffe")))
    LIST.write_text("".join(json.dumps(entry) + "\n" for entry in entries), "utf-8")
