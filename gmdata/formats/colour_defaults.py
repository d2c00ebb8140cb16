"""User-supplied colour metadata for untagged files. This module does not import NumPy."""

from dataclasses import dataclass

from ..errors import InputError

CHOICES = {
    "transfer": ("srgb", "pq", "hlg", "linear"),
    "primaries": ("bt709", "display-p3", "bt2020"),
    "unit": ("white", "nits"),
}


@dataclass(frozen=True)
class ColourDefaults:
    """Colour metadata to assume where a file has none. A file's own tags always take precedence.

    Attributes:
        transfer: "srgb", "pq", "hlg" or "linear". Required to read an untagged integer file as HDR.
        primaries: "bt709", "display-p3" or "bt2020". None means BT.2020 for PQ and HLG, and otherwise BT.709.
        unit: Unit of linear values: "white" (1.0 is 203 cd/m², the default) or "nits" (1.0 is 1 cd/m²).

    Example:
        >>> str(ColourDefaults(transfer="pq", primaries="bt2020"))
        'transfer=pq primaries=bt2020'
    """

    transfer: str | None = None
    primaries: str | None = None
    unit: str | None = None

    def __post_init__(self) -> None:
        for key, value in self.to_dict().items():
            if value is not None and value not in CHOICES[key]:
                raise InputError(f"{key} must be one of {', '.join(CHOICES[key])}, got {value!r}")

    def __str__(self) -> str:
        return " ".join(f"{key}={value}" for key, value in self.to_dict().items() if value)

    def to_dict(self) -> dict[str, str | None]:
        """Return the values by stored key. Score files and their digests depend on the keys and their order."""
        return {"transfer": self.transfer, "primaries": self.primaries, "unit": self.unit}

    @classmethod
    def parse(cls, text: str) -> "ColourDefaults":
        """Parse the result of `str`: `key=value` items separated by spaces. Unknown keys are ignored."""
        values = {}
        for item in text.split():
            key, _, value = item.partition("=")
            values[key] = value
        return cls(values.get("transfer"), values.get("primaries"), values.get("unit"))
