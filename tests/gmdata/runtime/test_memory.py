import types

import loky
import psutil
import pytest

from gmdata.runtime import memory
from gmdata.runtime.executor import get_default_worker_count
from gmdata.runtime.threads import limit_threads
from tests.support import write_file

GIB = 1 << 30


@pytest.mark.parametrize(
    ("membership", "limits", "expected"),
    [
        ("0::/", {"memory.max": 4 * GIB}, 2),
        ("0::/", {"memory.max": "max"}, 32),
        ("0::/job/step", {"job/memory.max": 6 * GIB, "job/step/memory.max": "max"}, 3),
        ("4:cpu:/x\n3:memory:/docker/abc", {"memory/memory.limit_in_bytes": GIB}, 1),
        ("3:memory:/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, 32),
    ],
    ids=["v2", "v2 unlimited", "v2 ancestor", "v1", "v1 unlimited"],
)
def test_worker_count_respects_cgroup_limit(tmp_path, monkeypatch, membership, limits, expected):
    monkeypatch.setattr(psutil, "virtual_memory", lambda: types.SimpleNamespace(available=64 * GIB))
    monkeypatch.setattr(loky, "cpu_count", lambda: 64)
    monkeypatch.setattr(memory, "CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(memory, "CGROUP_MEMBERSHIP", write_file(tmp_path / "cgroup", membership.encode()))
    for name, value in limits.items():
        write_file(tmp_path / name, f"{value}\n".encode())
    with limit_threads(64):
        assert get_default_worker_count() == expected
