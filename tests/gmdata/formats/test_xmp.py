import pytest

from gmdata import InputError
from gmdata.formats import xmp
from tests.gmdata.formats.samples import METADATA


def test_xml_entities_and_deep_nesting_are_rejected():
    packet = xmp.encode_hdrgm(METADATA)
    with pytest.raises(InputError, match="DOCTYPE"):
        xmp.parse_hdrgm(b'<!DOCTYPE a [<!ENTITY b "c">]>' + packet)
    with pytest.raises(InputError, match="nested"):
        xmp.parse_hdrgm(b"<a>" * 5000 + packet + b"</a>" * 5000)
