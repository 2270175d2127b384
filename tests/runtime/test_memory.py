"""The memory of other platforms, imitated with files in place of /proc and /sys."""

import os
import weakref

import numpy as np
import proclimits
import pytest
from proclimits import _backend, _cgroup

from widemargin.runtime.memory import machine_bytes, working_array

GIB = 2**30
V1_UNLIMITED = 2**63 - 4096


@pytest.fixture(autouse=True)
def _nothing_remembered():
    machine_bytes.cache_clear()
    proclimits.clear_cache()
    yield
    machine_bytes.cache_clear()
    proclimits.clear_cache()


@pytest.fixture
def in_cgroup(tmp_path, monkeypatch):
    """Put this process in the last of ``limits``' groups, on a machine of 64 GiB."""

    def enter(version, limits):
        names, controller, mount = {
            1: (("limit_in_bytes", "usage_in_bytes"), "memory", "cgroup cgroup rw,memory"),
            2: (("max", "current"), "", "cgroup2 cgroup2 rw"),
        }[version]
        for group, limit in limits.items():
            (folder := tmp_path / "cgroup" / group).mkdir(parents=True, exist_ok=True)
            for name, value in zip(names, (limit, 4096), strict=True):
                (folder / f"memory.{name}").write_text(f"{value}\n")
        for name, text in {
            "_PROC_SELF_CGROUP": f"0:{controller}:/{group}",
            "_PROC_SELF_MOUNTINFO": f"30 20 0:26 / {tmp_path / 'cgroup'} rw - {mount}",
            "_PROC_MEMINFO": f"MemTotal: {64 * GIB // 1024} kB",
        }.items():
            (tmp_path / name).write_text(text + "\n")
            monkeypatch.setattr(_cgroup, name, tmp_path / name)

    return enter


@pytest.mark.skipif(not os.path.exists("/proc/meminfo"), reason="cgroups are Linux's")
@pytest.mark.parametrize(
    ("version", "limits", "gib"),
    [
        pytest.param(1, {"": 2 * GIB}, 2, id="v1 container"),
        pytest.param(1, {"": V1_UNLIMITED}, 64, id="v1 unlimited"),
        pytest.param(1, {"slurm/job_7": 3 * GIB, "slurm/job_7/step_0": V1_UNLIMITED}, 3, id="job"),
        pytest.param(2, {"": 2 * GIB}, 2, id="v2 container"),
        pytest.param(2, {"": "max"}, 64, id="v2 unlimited"),
        pytest.param(2, {"job_7": 3 * GIB, "job_7/step_0": 5 * GIB, "job_7/step_0/user": "max"}, 3),
    ],
)
def test_the_tightest_limit_on_any_ancestor_counts(in_cgroup, version, limits, gib):
    in_cgroup(version, limits)
    assert machine_bytes() == gib * GIB


def test_a_machine_without_sysconf_has_its_own_memory(in_cgroup, monkeypatch):
    in_cgroup(2, {"": "max"})
    monkeypatch.delattr(os, "sysconf", raising=False)
    monkeypatch.setattr(_backend, "machine_memory_bytes", lambda: 48 * GIB)
    assert machine_bytes() == 48 * GIB


@pytest.mark.parametrize("shape", [(0, 0), (3, 5), (1024, 1025)])
def test_a_working_array_is_aligned_and_writable(shape):
    array = working_array(shape, np.float32)
    array[:] = 2
    assert (array.shape, array.sum()) == (shape, 2 * array.size)
    assert array.ctypes.data % 64 == 0 or not array.size


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_a_forked_child_gets_its_own_copy_of_a_working_array():
    array = working_array((2**21,), np.float64)
    array[0] = 1
    if not (child := os.fork()):
        array[0] = 2
        os._exit(0)
    os.waitpid(child, 0)
    assert array[0] == 1


def test_a_working_array_releases_its_objects():
    array, item = working_array((2**20,), object), set()
    array[0], reference = item, weakref.ref(item)
    del array, item
    assert reference() is None
