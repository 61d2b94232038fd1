import subprocess
import sys

import pytest

from meshcorr._support.memory import room_in_control_groups

VERSION_2 = "memory.max", "memory.current", "inactive_file"
VERSION_1 = "memory.limit_in_bytes", "memory.usage_in_bytes", "total_inactive_file"
UNDER_A_LIMIT = """
import resource, numpy as np, psutil, trimesh, meshcorr
ball = trimesh.creation.icosphere(5)
circle = np.c_[np.cos(angle := np.arange(40) * np.pi / 20), 2 * np.sin(angle)]
calls = [(meshcorr.geodesic_distances, ball), (meshcorr.spectrum, ball, 5000)]
calls.append((lambda align: align([circle] * 20, size=1024), meshcorr.outline.align))
resource.setrlimit(resource.RLIMIT_AS, (psutil.Process().memory_info().vms + 700 * 2**20, -1))
for function, *arguments in calls:
    try:
        function(*arguments)
    except meshcorr.InputError as error:
        print(error)
"""


def write_group(folder, names, limit, usage, cached):
    folder.mkdir(parents=True, exist_ok=True)
    (folder / names[0]).write_text(f"{limit}\n")
    (folder / names[1]).write_text(f"{usage}\n")
    (folder / "memory.stat").write_text(f"anon 1\n{names[2]} {cached}\n")


def test_a_job_is_bound_by_the_groups_above_it(tmp_path):
    write_group(tmp_path / "job", VERSION_2, 1000, 700, 50)
    write_group(tmp_path / "job/step", VERSION_2, "max", 600, 50)
    assert list(room_in_control_groups("0::/job/step\n", tmp_path)) == [350]


def test_a_container_sees_its_own_group_as_the_root(tmp_path):
    write_group(tmp_path / "memory", VERSION_1, 1000, 400, 100)
    assert list(room_in_control_groups("5:cpu,cpuacct:/a\n4:memory:/docker/a\n0::/\n", tmp_path)) == [700]


@pytest.mark.skipif(sys.platform != "linux", reason="limits the address space")
def test_work_past_the_address_space_is_refused():
    lines = subprocess.check_output([sys.executable, "-c", UNDER_A_LIMIT], text=True).splitlines()
    assert ["GiB of memory" in line for line in lines] == [True] * 3
