"""A reader for the file format of PyTorch before 1.6, which `torch.load` cannot read without running code.

The file is five pickles (a magic number, a version, system information, the content, and the keys of the storages),
followed by each storage as an element count and raw data. Unpickling creates only containers and the inert records
below. Tensors are created afterwards, from validated values.
"""

import io
import pickle
import pickletools
from collections import OrderedDict
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from gmdata.errors import InputError

SIGNATURE = b"\x8a\x0a" + 0x1950A86A20F9469CFC6C.to_bytes(10, "little")  # the magic number, as a pickle stores it
_COUNT_BYTES = 8
_STORAGE_DTYPES = {
    "FloatStorage": torch.float32,
    "DoubleStorage": torch.float64,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}


class TensorRecord(NamedTuple):
    """The position of a tensor in the storage `key`. The offset and the strides count elements."""

    key: str
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]


class _RecordUnpickler(pickle.Unpickler):
    """Creates a `TensorRecord` for each tensor. It imports nothing, and rejects every other class and function."""

    def __init__(self, data: bytes) -> None:
        super().__init__(io.BytesIO(data))
        self.dtypes: dict[str, torch.dtype] = {}

    def find_class(self, module: str, name: str) -> str | Callable[..., object]:
        if module == "torch" and name in _STORAGE_DTYPES:
            return name
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if (module, name) == ("torch._utils", "_rebuild_tensor_v2"):
            return lambda key, offset, shape, strides, *unused: TensorRecord(key, offset, shape, strides)
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda record, *unused: record
        raise pickle.UnpicklingError(f"unsupported global {module}.{name}")

    def persistent_load(self, identifier: tuple[str, ...]) -> str:
        _, storage_type, key, _, _, view = identifier
        if view is not None:
            raise InputError(f"storage {key!r} is a view of another storage, which is not supported")
        self.dtypes[key] = _STORAGE_DTYPES[storage_type]
        return key


class LegacyCheckpoint:
    """The decoded content of a file that starts with `SIGNATURE`.

    Corrupt data raises arbitrary exceptions, as in other decoders. Use `translate_decoder_errors`.

    Attributes:
        content: The saved object, with a `TensorRecord` for each tensor.
    """

    def __init__(self, data: bytes) -> None:
        stream = io.BytesIO(data)
        *_, content, keys = [_read_pickle(stream) for _ in range(5)]
        unpickler = _RecordUnpickler(content)
        self.content: object = unpickler.load()
        self._storages: dict[str, Tensor] = {}
        for key in _RecordUnpickler(keys).load():
            dtype = unpickler.dtypes[key]
            byte_count = int.from_bytes(stream.read(_COUNT_BYTES), "little") * dtype.itemsize
            if stream.tell() + byte_count > len(data):
                raise InputError(f"is truncated: storage {key!r} needs {byte_count} bytes")
            buffer = bytearray(stream.read(byte_count))
            self._storages[key] = torch.frombuffer(buffer, dtype=dtype) if buffer else torch.empty(0, dtype=dtype)

    def create_tensor(self, record: TensorRecord) -> Tensor:
        """Return the tensor that `record` describes. torch checks that it lies within its storage."""
        return self._storages[record.key].as_strided(record.shape, record.strides, record.offset)


def _read_pickle(stream: io.BytesIO) -> bytes:
    """Return the bytes of the next pickle, without unpickling it."""
    start = stream.tell()
    for opcode, argument, _ in pickletools.genops(stream):
        # The unpickler would allocate a table that is as large as the index.
        if opcode.name.endswith("PUT") and isinstance(argument, int) and argument > stream.tell():
            raise InputError(f"is corrupt: pickle memo index {argument} is out of range")
    end = stream.tell()
    stream.seek(start)
    return stream.read(end - start)
