"""A DNG writer for tests. It follows the specification, and has no code in common with the reader."""

import struct
import zlib

import colour
import numpy as np

from gmdata.formats.dng_tags import Tag
from gmdata.formats.reader import parse_image

BYTE, ASCII, SHORT, LONG, RATIONAL, UNDEFINED, SRATIONAL = 1, 2, 3, 4, 5, 7, 10
ORIENTATION = 274
NEUTRAL = np.array([0.5, 1.0, 0.7])
RGB_TO_CAMERA = NEUTRAL[:, None] * [[0.8, 0.15, 0.05], [0.1, 0.75, 0.15], [0.05, 0.2, 0.75]]
XYZ_TO_CAMERA = RGB_TO_CAMERA @ colour.RGB_COLOURSPACES["Display P3"].matrix_XYZ_to_RGB
BLACK, WHITE = 512, 16000
RGGB = [[0, 1], [1, 2]]
_FIRST_IFD_TAGS = {271, 272, ORIENTATION, 50706, *range(50721, 50731), 50778, 50779, 51109}


def create_scene(height=48, width=60):
    """Return Display P3 ramps that differ in each direction. Every demosaicing method reproduces them."""
    y, x = np.meshgrid(np.linspace(0, 1, height), np.linspace(0, 1, width), indexing="ij")
    return np.stack([0.3 + 0.2 * x, 0.3 + 0.2 * y, 0.5 - 0.1 * x - 0.15 * y], axis=2)


def capture_scene(scene, pattern=RGGB, rgb_to_camera=RGB_TO_CAMERA):
    """Return the sensor's linear values, shape (H, W, samples). Without a pattern, it has all planes."""
    camera = scene @ rgb_to_camera.T
    if pattern is None:
        return camera
    rows, columns = np.indices(scene.shape[:2])
    planes = np.array(pattern)[rows % len(pattern), columns % len(pattern[0])]
    return np.take_along_axis(camera, planes[..., None], 2)


def quantise_values(values):
    return np.rint(BLACK + np.clip(values, 0, 1) * (WHITE - BLACK)).astype(np.uint16)


def encode_opcodes(*opcodes):
    """Encode `(id, parameters)` tuples as the value of an OpcodeList tag."""
    parts = (struct.pack(">4I", code, 0x01030000, 0, len(parameters)) + parameters for code, parameters in opcodes)
    return UNDEFINED, struct.pack(">I", len(opcodes)) + b"".join(parts)


def encode_gain_map(gains, area, planes=(0, 1), pitch=(1, 1), spacing=None, origin=(0, 0)):
    spacing = spacing or [1 / max(count - 1, 1) for count in gains.shape[:2]]
    header = struct.pack(">4i4I2I4dI", *area, *planes, *pitch, *gains.shape[:2], *spacing, *origin, gains.shape[2])
    return 9, header + gains.astype(">f4").tobytes()


def _encode_segment(values, bits, order, predictor):
    rows = values.reshape(len(values), -1)
    if values.dtype.kind == "u" and bits % 8:
        sample_bits = rows[..., None] >> np.arange(bits)[::-1] & 1
        return np.packbits(sample_bits.reshape(len(rows), -1), axis=1).tobytes()
    if bits == 24:  # a sign, 7 exponent bits with a bias of 63, and 16 mantissa bits
        mantissa, exponent = np.frexp(rows)
        codes = np.where(rows > 0, (exponent + 62) << 16 | ((2 * mantissa - 1) * 65536).astype(int), 0)
        sample_bytes = codes.astype(">u4")[..., None].view("u1")[..., 1:]
    else:
        sample_bytes = rows.astype(f">{values.dtype.kind}{bits // 8}")[..., None].view("u1")
    if not predictor:
        return sample_bytes[..., :: 1 if order == ">" else -1].tobytes()
    byte_rows = sample_bytes.swapaxes(1, 2).reshape(len(rows), -1).copy()
    stride = values.shape[2] * {3: 1, 34894: 2, 34895: 4}[predictor]
    byte_rows[:, stride:] -= byte_rows[:, :-stride].copy()
    return zlib.compress(byte_rows.tobytes())


def _append_ifd(data, tags, order):
    entries = b""
    for code, (value_type, values) in sorted(tags.items()):
        if isinstance(values, bytes):
            count, payload = len(values), values
        else:
            numbers = np.ravel(values)
            count = len(numbers)
            if value_type in (RATIONAL, SRATIONAL):
                numbers = np.stack([np.rint(numbers * 10_000), np.full(count, 10_000)], axis=1)
            payload = numbers.astype(order + {BYTE: "u1", SHORT: "u2", SRATIONAL: "i4"}.get(value_type, "u4")).tobytes()
        field = payload
        if len(payload) > 4:
            field = struct.pack(f"{order}I", len(data))
            data += payload + bytes(len(payload) % 2)
        entries += struct.pack(f"{order}HHI4s", code, value_type, count, field)
    offset = len(data)
    data += struct.pack(f"{order}H", len(tags)) + entries + bytes(4)
    return offset


def encode_dng(samples, pattern=RGGB, tags=None, *, bits=16, order="<", use_sub_ifd=False, predictor=None, tile=None):
    """Encode (H, W, samples) stored values. `tags` maps codes to `(type, values)`, or to None to omit a default."""
    height, width, sample_count = samples.shape
    is_float = samples.dtype.kind == "f"
    blocks = [samples]
    if tile:
        padded = np.pad(samples, [(0, -height % tile), (0, -width % tile), (0, 0)])
        blocks = [padded[y : y + tile, x : x + tile] for y in range(0, height, tile) for x in range(0, width, tile)]
    segments = [_encode_segment(block, bits, order, predictor) for block in blocks]
    sizes = [len(segment) for segment in segments]
    offsets = 12 + np.cumsum([0, *sizes[:-1]])
    data = bytearray(bytes(12) + b"".join(segments) + bytes(sum(sizes) % 2))

    layout = {254: 0, 256: width, 257: height} | (
        {322: tile, 323: tile, 324: offsets, 325: sizes} if tile else {273: offsets, 278: height, 279: sizes}
    )
    encoding = {258: [bits] * sample_count, 259: 8 if predictor else 1, 262: 32803 if pattern else 34892}
    encoding |= {277: sample_count, 284: 1, 317: predictor or 1, 339: [3 if is_float else 1] * sample_count}
    defaults = {code: (LONG, value) for code, value in layout.items()}
    defaults |= {code: (SHORT, value) for code, value in encoding.items()}
    defaults |= {271: (ASCII, b"Test\0"), 272: (ASCII, b"Sensor\0"), Tag.DNGVersion: (BYTE, [1, 4, 0, 0])}
    if pattern:
        defaults |= {Tag.CFARepeatPatternDim: (SHORT, np.shape(pattern)), Tag.CFAPattern: (BYTE, pattern)}
    if pattern or sample_count == 3:
        defaults |= {Tag.ColorMatrix1: (SRATIONAL, XYZ_TO_CAMERA), Tag.AsShotNeutral: (RATIONAL, NEUTRAL)}
        defaults[Tag.CalibrationIlluminant1] = SHORT, 21
    if not is_float:
        defaults |= {Tag.BlackLevel: (SHORT, [BLACK] * sample_count), Tag.WhiteLevel: (SHORT, [WHITE] * sample_count)}
    tags = {code: value for code, value in (defaults | (tags or {})).items() if value}
    if use_sub_ifd:  # IFD 0 then holds a preview of one pixel
        offset = _append_ifd(data, {code: tags[code] for code in tags.keys() - _FIRST_IFD_TAGS}, order)
        preview = {254: 1, 256: 1, 257: 1, 258: 8, 259: 1, 262: 1, 273: 8, 277: 1, 278: 1, 279: 1, 330: offset}
        tags = {code: tags[code] for code in tags.keys() & _FIRST_IFD_TAGS}
        tags |= {code: (LONG, value) for code, value in preview.items()}
    offset = _append_ifd(data, tags, order)
    data[:8] = struct.pack(f"{order}2sHI", b"II" if order == "<" else b"MM", 42, offset)
    return bytes(data)


def decode_raw(data):
    """Return the Display P3 pixels of a RAW file, and check that its header gives their size."""
    image_file = parse_image(data, raw=True)
    pixels = image_file.hdr().pixels
    assert pixels.shape == (image_file.base.height, image_file.base.width, 3)
    return pixels


def assert_decodes_to(data, expected, rtol=0.01):
    """Compare all but the two outermost pixels, where demosaicing has to extrapolate."""
    pixels = decode_raw(data)
    assert pixels.shape == expected.shape
    np.testing.assert_allclose(pixels[2:-2, 2:-2], expected[2:-2, 2:-2], rtol=rtol)
