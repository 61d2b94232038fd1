"""Puts the bundled meshes, which a clone keeps in assets/, inside the package that is built."""

from pathlib import Path

from setuptools import setup
from setuptools.command.build_py import build_py


class BuildWithSamples(build_py):
    def run(self) -> None:
        super().run()
        folder = Path(self.build_lib, "meshcorr", "assets")
        folder.mkdir(parents=True, exist_ok=True)
        for path in (*Path("assets").glob("*.ply"), *Path("assets").glob("*.json")):
            self.copy_file(str(path), str(folder))


setup(cmdclass={"build_py": BuildWithSamples})
