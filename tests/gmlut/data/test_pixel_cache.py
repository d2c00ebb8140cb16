from gmdata.runtime.hashing import get_file_signature
from gmlut.data.pixel_cache import build_pixel_cache, check_cache_output


def test_complete_cache_is_reused(dataset, tmp_path):
    signature = get_file_signature(build_pixel_cache(dataset.pairs("val"), tmp_path))
    assert get_file_signature(build_pixel_cache(dataset.pairs("val"), tmp_path)) == signature


def test_truncated_cache_is_rebuilt_without_overwrite(dataset, tmp_path):
    pairs = dataset.pairs("val")
    path = build_pixel_cache(pairs, tmp_path)
    expected = path.read_bytes()
    path.write_bytes(expected[:-1])
    check_cache_output(pairs, tmp_path, overwrite=False)
    assert build_pixel_cache(pairs, tmp_path).read_bytes() == expected
