"""Checkpoints of github.com/AndreGuo/ITMLUT."""

from .spec import Importer, Release


def _map_layers() -> dict[str, str]:
    layers = {}
    for branch in ("bright", "middle", "dark"):
        encoder, generator = f"encoder_img_{branch[0]}.enocoder", f"lut_gen_{branch[0]}"  # the authors' spelling
        layers[f"{branch}.bases"] = f"{generator}.basic_luts"
        layers[f"{branch}.weights"] = f"{generator}.weights_gen.classifier"
        layers[f"{branch}.encoder"] = encoder
        for block in (1, 3, 5):
            layers[f"{branch}.encoder.{block}.0"] = f"{encoder}.{block}.conv0"
            layers[f"{branch}.encoder.{block}.2"] = f"{encoder}.{block}.conv1"
    return layers


IMPORTER = Importer(
    marker="lut_gen_b.basic_luts",
    encoding="hdrtv",
    layers=_map_layers(),
    releases={
        "f265dd66cf136a43": Release("params.pth"),
        "bcd1f2709268ff72": Release("params_TV1K.pth"),
    },
)
