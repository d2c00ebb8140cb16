"""The settings that determine which pairs a source yields."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, Field

from ..runtime.records import validate_record

DEVELOPER_VERSION = 2  # of the tone mapping; incrementing it rebuilds every stored pair
RAISE_LONG_SIDE = 3840
MAX_VARIANTS = 1000

# Values of `PairConfig` by stored key. A missing key selects the default.
PairOptions = dict[str, int | str]
Primaries = Literal["bt709", "display-p3", "bt2020"]


def _parse_digits(value: object) -> object:
    return int(value) if isinstance(value, str) and value.isdecimal() else value


GainBits = Annotated[Literal[8, 16], BeforeValidator(_parse_digits)]
Percent = Annotated[int, Field(ge=0, le=100)]


class PairConfig(BaseModel, frozen=True, extra="forbid"):
    """Settings for the pairs of one source. `str(config)` is the manifest's `recipe` column.

    Attributes:
        long_side: Maximum width and height in pixels. None keeps the size of the source.
        variants: Number of randomised pairs. None yields one pair with the default tone mapping.
        gain_bits: Bits per stored gain value.
        seed: Seed of the variants.
        transfer: Transfer function of an untagged source.
        primaries: Colour primaries of an untagged source.
        unit: Meaning of 1.0 in an untagged linear source: SDR white, or 1 cd/m².
        phone_percent: Percentage of the variants that get the simulated gain of a phone.
        page_percent: Percentage of the variants that become documents or screenshots.
        portrait_percent: Percentage of the variants that get synthetic faces and lamps.
    """

    long_side: Annotated[int, Field(ge=1)] | None = None
    variants: Annotated[int, Field(ge=1, le=MAX_VARIANTS)] | None = None
    gain_bits: GainBits = 16
    seed: int = 0
    transfer: Literal["srgb", "pq", "hlg", "linear"] | None = None
    primaries: Primaries | None = None
    unit: Literal["white", "nits"] | None = None
    phone_percent: Percent | None = None
    page_percent: Percent | None = None
    portrait_percent: Percent | None = None

    def to_options(self) -> PairOptions:
        """Return the values that are not None. The keys and their order are part of the stored format."""
        return omit_none(
            {
                "long_side": self.long_side,
                "variants": self.variants,
                "gain_bits": self.gain_bits,
                "seed": self.seed,
                "transfer": self.transfer,
                "primaries": self.primaries,
                "unit": self.unit,
                "phone_percent": self.phone_percent,
                "page_percent": self.page_percent,
                "portrait_percent": self.portrait_percent,
            }
        )

    def __str__(self) -> str:
        options = {"developer": DEVELOPER_VERSION, **self.to_options()}
        return " ".join(f"{key}={value}" for key, value in options.items())


def parse_recipe(recipe: str) -> PairConfig:
    """Parse the manifest's `recipe` column.

    Example:
        >>> parse_recipe("developer=2 variants=4 gain_bits=16 seed=0").variants
        4
    """
    assignments = (word.partition("=") for word in recipe.split())
    return validate_record(PairConfig, {key: value for key, _, value in assignments if key != "developer"})


def omit_none[Value](values: Mapping[str, Value | None]) -> dict[str, Value]:
    """Return the items of `values` that are not None."""
    return {key: value for key, value in values.items() if value is not None}
