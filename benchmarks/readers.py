"""Time the readers of JPEG XL, JPEG XR and PNG gain maps against their codecs alone, at 3840 x 2160.

Prints rows for the table in docs/speed.md. The readers also convert the decoded values to linear float32 RGB.
"""

import tempfile
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import imagecodecs
import numpy as np
from measure import UHD, measure_seconds, print_row, render_noisy_scene

import gmdata
from gmdata.constants import SDR_WHITE_NITS
from gmdata.develop.tone_mapping import develop_scene
from gmdata.formats.gain_metadata import encode_iso_record
from gmdata.formats.reader import parse_image
from gmdata.formats.ultrahdr import encode_base, encode_ultrahdr
from gmdata.kernels.pointwise import encode_pq_codes
from gmdata.runtime.threads import get_thread_count, run_concurrently

_PNG_HEADER_BYTES = 33


def _insert_png_chunk(png: bytes, chunk_type: bytes, content: bytes) -> bytes:
    chunk = len(content).to_bytes(4) + chunk_type + content + zlib.crc32(chunk_type + content).to_bytes(4)
    return png[:_PNG_HEADER_BYTES] + chunk + png[_PNG_HEADER_BYTES:]


def _generate_cases() -> Iterator[tuple[str, bytes, Callable[[], object]]]:
    """Yield the name of each format, a file, and a call of its codec with the same number of threads."""
    sdr, hdr = develop_scene(render_noisy_scene(0, UHD))
    codes = encode_pq_codes(hdr.to("bt2020").pixels, SDR_WHITE_NITS)
    data = bytes(imagecodecs.jpegxl_encode(codes, distance=1, effort=3, primaries=9, transfer=16))
    yield "JPEG XL", data, partial(imagecodecs.jpegxl_decode, data, numthreads=get_thread_count())

    data = bytes(imagecodecs.jpegxr_encode(np.dstack([hdr.pixels, np.ones(UHD, np.float32)]).astype(np.float16)))
    yield "JPEG XR", data, partial(imagecodecs.jpegxr_decode, data)

    gain_map = parse_image(encode_ultrahdr(encode_base(sdr), hdr)).gain_map
    assert gain_map is not None
    base_png, map_png = (bytes(imagecodecs.png_encode(plane, 1)) for plane in (sdr.pixels, gain_map.plane.decode_rgb()))
    map_png = _insert_png_chunk(map_png, b"gmAP", encode_iso_record(gain_map.metadata))
    data = _insert_png_chunk(_insert_png_chunk(base_png, b"gdAT", map_png), b"gmAP", bytes(4))
    decoders = [partial(imagecodecs.png_decode, png) for png in (base_png, map_png)]
    yield "PNG with a gain map", data, partial(run_concurrently, *decoders)


def main() -> None:
    """Print one row for each reader."""
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "image")
        for name, data, decode in _generate_cases():
            path.write_bytes(data)
            seconds = measure_seconds(partial(gmdata.read_hdr, path), 3)
            print_row(f"`read_hdr`, {name}; its codec", seconds, measure_seconds(decode, 3), "at most 1.5x")


if __name__ == "__main__":
    main()
