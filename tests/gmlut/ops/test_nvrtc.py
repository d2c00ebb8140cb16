import pytest

from gmlut.ops import nvrtc


@pytest.mark.parametrize("architecture", ["sm_80", "sm_90"])
def test_source_compiles_and_is_cached(architecture, tmp_path, monkeypatch):
    pytest.importorskip("cuda.core")
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cubin = nvrtc.compile_cubin(architecture)
    assert cubin.startswith(b"\x7fELF")
    for name in ("apply_tables", "upsample_and_apply_gain", "resize_area", "forward", "backward"):
        assert f".text.{name}".encode() in cubin
    assert [path.read_bytes() for path in (tmp_path / "gmlut").iterdir()] == [cubin]
