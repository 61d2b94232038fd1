import json
import shutil
import subprocess

import pytest

from meshcorr import load

VALIDATE = """
const validator = require("gltf-validator"), fs = require("fs");
const check = (path) => validator.validateBytes(new Uint8Array(fs.readFileSync(path)));
Promise.all(process.argv.slice(1).map(check))
  .then((reports) => console.log(JSON.stringify(reports.flatMap((report) => report.issues.messages))));
"""


@pytest.fixture
def read(tmp_path):
    def write_and_load(name, content, **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load(tmp_path / name, **options)

    return write_and_load


@pytest.fixture
def validate_gltf():
    """Gives the errors and warnings of Khronos's validator, which Node must find through NODE_PATH."""
    probe = ["node", "-e", "require.resolve('gltf-validator')"]
    if not shutil.which("node") or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs the npm package gltf-validator")

    def problems(*paths):
        done = subprocess.run(["node", "-e", VALIDATE, *map(str, paths)], capture_output=True, check=True)
        return [message for message in json.loads(done.stdout) if message["severity"] < 2]

    return problems
