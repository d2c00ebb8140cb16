"""Validation of settings and stored records with pydantic, and versioned JSON files."""

import difflib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import InputError, attach_error_path, translate_decoder_errors
from .atomic_io import write_bytes

if TYPE_CHECKING:
    from pydantic import BaseModel
    from pydantic_core import ErrorDetails


def validate_record[Record: "BaseModel"](record_type: type[Record], values: Mapping[str, object]) -> Record:
    """Create a pydantic model from `values`.

    Raises:
        InputError: A value is invalid. The message names the first invalid key, its value and the constraint.
    """
    from pydantic import ValidationError  # imported here because it takes 0.1 s

    try:
        return record_type.model_validate(values)
    except ValidationError as error:
        keys = [field.alias or name for name, field in record_type.model_fields.items()]
        raise InputError(_describe_error(error.errors()[0], keys)) from None


def _describe_error(error: "ErrorDetails", valid_keys: list[str]) -> str:
    """Format one pydantic error as a single line."""
    key = str(error["loc"][0]) if error["loc"] else ""
    if error["type"] == "value_error":  # raised by a validator of the model, with a complete message
        return str(error["ctx"]["error"])
    if error["type"] == "missing":
        return f"{key} is missing"
    if error["type"] == "extra_forbidden":
        similar = difflib.get_close_matches(key, valid_keys, 1)
        hint = f"did you mean {similar[0]}?" if similar else f"the valid keys are {', '.join(valid_keys)}"
        return f"unknown key {key!r}: {hint}"
    return f"{key} {error['msg'].replace('Input should', 'must')}, got {error['input']!r}"


def write_json(path: Path, value: object) -> None:
    """Write `value` as indented JSON, atomically and durably."""
    write_bytes(path, (json.dumps(value, indent=2) + "\n").encode(), durable=True)


def read_versioned_json(path: Path, max_version: int) -> dict[str, object]:
    """Read a JSON object that has a `format_version` key.

    Raises:
        InputError: The file is not such an object, or its version is above `max_version`.
    """
    with attach_error_path(path):
        data = path.read_bytes()
        with translate_decoder_errors("JSON"):
            record = json.loads(data)
        if not isinstance(record, dict) or "format_version" not in record:
            raise InputError("was not written by gmlut: it has no format_version key")
        check_version(record["format_version"], max_version)
    return record


def check_version(version: object, max_version: int) -> None:
    """Raise `InputError` unless the stored format `version` is an integer of at most `max_version`."""
    if not isinstance(version, int):
        raise InputError(f"format_version must be an integer, got {version!r}")
    if version > max_version:
        raise InputError(f"has format version {version}, but this release reads up to {max_version}: upgrade gmlut")
