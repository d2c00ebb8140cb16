import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gmdata import InputError
from gmdata.formats import xmp
from gmdata.formats.gain_metadata import GainMetadata, encode_iso_record, parse_iso_record
from tests.gmdata.formats.samples import METADATA

stops = st.floats(-16, 16).map(lambda value: round(value, 5))
triples = st.tuples(stops, stops, stops)


@settings(derandomize=True, deadline=None, database=None)
@given(triples, triples, triples)
def test_metadata_round_trips_through_iso_and_xmp(first, second, third):
    low, high, gamma = (
        tuple(map(min, first, second)),
        tuple(map(max, first, second)),
        tuple(abs(v) + 0.1 for v in third),
    )
    metadata = GainMetadata("iso", low, high, gamma, (0.1, 0.2, 0.3), (1 / 64,) * 3, 0.0, 2.5)
    for parsed in (
        parse_iso_record(encode_iso_record(metadata)),
        xmp.parse_hdrgm(xmp.encode_hdrgm(metadata)),
    ):
        np.testing.assert_allclose(parsed.compute_stops_table(8), metadata.compute_stops_table(8), atol=1e-5)
        assert parsed.base_offset == pytest.approx(metadata.base_offset)


@pytest.mark.parametrize("flags", [0x40, 0x41, 0x43, 0x48, 0x70, 0xC1, 0xC8])
def test_reserved_flags_and_extra_bytes_are_ignored(flags):
    record = encode_iso_record(METADATA)
    parsed = parse_iso_record(record[:4] + bytes([flags]) + record[5:])
    assert parsed.max == (METADATA.max if flags & 0x80 else METADATA.max[:1] * 3)
    assert parsed.alternate_headroom == METADATA.alternate_headroom


def test_strict_parsing_rejects_unexplained_extra_bytes():
    with pytest.raises(InputError, match="extra bytes"):
        parse_iso_record(encode_iso_record(METADATA) + b"\0", strict=True)
