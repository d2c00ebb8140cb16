"""Random weights with the names and shapes of the baselines' official state dicts."""

import zlib
from itertools import pairwise, product

import numpy as np
import torch


def describe_conv(name, in_channels=64, out_channels=64, size=3):
    return {f"{name}.weight": (out_channels, in_channels, size, size), f"{name}.bias": (out_channels,)}


def describe_linear(name, in_features, out_features):
    return {f"{name}.weight": (out_features, in_features), f"{name}.bias": (out_features,)}


def describe_norm(name, channels):
    return {f"{name}.weight": (channels,), f"{name}.bias": (channels,)}


def describe_stack(name, channels, sizes):
    """Yield the convolutions of a sequence in which an activation follows each."""
    for index, (pair, size) in enumerate(zip(pairwise(channels), sizes, strict=True)):
        yield describe_conv(f"{name}.{2 * index}", *pair, size)


def describe_blocks(name, count):
    return [describe_conv(f"{name}.{index}.conv{number}") for index in range(count) for number in (1, 2)]


def describe_tail():
    return [describe_conv("upconv", 64, 256), describe_conv("HRconv")]


def describe_unet():
    yield from (describe_conv("conv_first", 3), describe_conv("conv_last", 64, 3))
    for number in (1, 2):
        yield from (describe_conv(f"HR_conv{number}"), describe_conv(f"down_conv{number}"))
        yield describe_conv(f"up_conv{number}.0", 64, 256)


def describe_hdrunet():
    yield from describe_unet()
    modulations = ["SFT_layer1", "SFT_layer2"]
    for number, count, sizes in ((1, 2, (1, 1)), (2, 8, (3, 1)), (3, 2, (3, 3))):
        yield from describe_blocks(f"recon_trunk{number}", count)
        yield from describe_stack(f"CondNet{number}", (64, 64, 32), sizes)
        modulations += [f"recon_trunk{number}.{index}.sft{side}" for index in range(count) for side in (1, 2)]
    for name, term, index in product(modulations, ("scale", "shift"), (0, 1)):
        yield describe_conv(f"{name}.SFT_{term}_conv{index}", 32, 32 + 32 * index, 1)
    yield from describe_stack("cond_first", (3, 64, 64, 64), (3, 1, 1))
    yield from describe_stack("mask_est", (3, 64, 64, 64, 3), (3, 3, 1, 1))


def describe_fmnet():
    yield from (describe_conv("conv_first", 3), describe_conv("conv_last", 64, 3), *describe_tail())
    yield from describe_blocks("recon_trunk_res", 15)
    layers = {"down": (64, 16, 1), "conv1_f": (16, 8), "conv1_w": (16, 4), "conv2": (16, 16), "up": (16, 64, 1)}
    yield from (describe_conv(f"recon_trunk_fm.0.{name}", *sizes) for name, sizes in layers.items())


def describe_kunet(mask=False):
    yield from (*describe_unet(), describe_conv("conv_2"))
    yield from (describe_conv(name, size=3 if mask else 1) for name in ("alpha.0", "alpha.1", "belta.0", "belta.1"))
    for number, count in ((1, 4), (2, 6), (3, 4)):
        trunk, skip = f"recon_trunk{number}", f"gammma{number}"
        yield from (describe_conv(f"{trunk}.rdb.layer.{index}.conv.conv") for index in (0, 1))
        yield from (describe_conv(name, size=1) for name in (f"{trunk}.rdb.conv1x1.conv", f"{skip}.refin"))
        yield describe_conv(f"{trunk}.conv1x1.conv", 64 * count, 64, 1)
        yield from (describe_conv(f"{skip}.{name}.conv") for name in ("tmo.0", "tmo.1", "denosing.conv"))
    if mask:
        yield from (describe_conv(f"up_KIB{name}", 64, 256) for name in ("1.0", "2.0", "2.2", "3.0", "3.2", "4.0"))
        yield from (describe_conv(f"restoration{number}", 64, 3) for number in (1, 2, 3, 4))


def describe_gmnet():
    yield from (describe_conv("conv_last", 64, 1), *describe_tail(), *describe_stack("mask_est", (64, 64, 1), (3, 3)))
    for name, in_channels, channels in (("down1", 3, 16), ("down2", 16, 64), ("down_x", 3, 64)):
        yield from describe_stack(f"{name}.conv", (in_channels, channels, channels, channels), (3, 3, 3))
    for name in ("res_y", "res1", "res2", "res3"):
        yield from describe_blocks(name, 5)
    for name, channels in (("sq_ker", 64), ("sq_chn", 64), ("sq_qmax", 1)):
        yield from describe_stack(f"{name}.conv", (64, 128, 64, channels), (1, 1, 1))


def describe_table_network(generators):
    for stage, channels in enumerate(pairwise((3, 8, 16, 32, 64, 64))):
        yield describe_conv(f"backbone.model.{3 * stage + 1}", *channels)
        yield describe_norm(f"backbone.model.{3 * stage + 3}", channels[1]) if stage < 4 else {}
    for name, (bank, rank, size) in generators.items():
        yield describe_linear(f"{name}.weights_generator", 256, rank)
        yield describe_linear(f"{name}.basis_{bank}_bank", rank, size)


def describe_lutwithgrid(nodes=17, rank=8, grid_count=6):
    yield describe_conv("slice.conv_1d", grid_count + 3, 3, 1)
    yield from describe_table_network(
        {"gen_3d_lut": ("luts", rank, 3 * nodes**3), "gen_bilateral": ("grids", rank, grid_count * nodes**3)}
    )


def describe_svdlut(nodes=33, rank=8):
    return describe_table_network(
        {
            "gen_2d_lut": ("luts", rank, 9 * (16 * nodes + 8)),
            "gen_2d_lut_weight_bias": ("luts", 8, 12),
            "gen_2d_bilateral": ("grids", rank, 18 * 17**2),
            "gen_2d_grid_weight_bias": ("luts", 8, 24),
        }
    )


def describe_itmlut():
    for branch in "bmd":
        encoder, classifier = f"encoder_img_{branch}.enocoder", f"lut_gen_{branch}.weights_gen.classifier"
        yield from describe_stack(encoder, (3, 16, 32, 64, 128), (1, 1, 1, 1))
        for (index, channels), number in product(((1, 16), (3, 32), (5, 64)), (0, 1)):
            yield describe_conv(f"{encoder}.{index}.conv{number}", channels, channels)
        yield from (describe_linear(f"{classifier}.0", 128, 128), describe_linear(f"{classifier}.3", 128, 5))
        yield {f"lut_gen_{branch}.basic_luts": (5, 3, 17, 17, 17)}


def describe_bpam(guide_sizes=(1, 1)):
    yield describe_conv("model.intro", 3, 16)
    yield from (describe_conv("model.ending", 256, 256, 1), describe_conv("model.ending2", 256, 216, 1))
    for number, channels in ((1, 3), (2, 8)):
        widths = (channels, *[16] * (len(guide_sizes) - 1), channels + 1)
        yield from describe_stack(f"mlp.context{number}.guide_net", widths, guide_sizes)
    stages = {"middle_blks": 128}
    for level, width in enumerate((16, 32, 64)):
        stages |= {f"encoders.{level}": width, f"decoders.{2 - level}": width}
        yield describe_conv(f"model.downs.{level}", width, 2 * width, 2)
        yield {f"model.ups.{2 - level}.0.weight": (4 * width, 2 * width, 1, 1)}
    for (stage, width), index in product(stages.items(), (0, 1)):
        block = f"model.{stage}.{index}"
        yield from (describe_conv(f"{block}.{name}", width, 2 * width, 1) for name in ("conv1", "conv4"))
        yield from (describe_conv(f"{block}.{name}", width, width, 1) for name in ("conv3", "conv5", "sca.1"))
        yield describe_conv(f"{block}.conv2", 1, 2 * width)
        yield from (describe_norm(f"{block}.norm{number}", width) for number in (1, 2))
        yield dict.fromkeys((f"{block}.beta", f"{block}.gamma"), (1, width, 1, 1))


# These offsets keep the outputs inside the range that the encodings do not clip.
OFFSETS = {
    "conv_last.bias": 0.5,
    "sq_qmax.conv.4.bias": 1.0,
    "slice.conv_1d.bias": 0.5,
    "gen_3d_lut.basis_luts_bank.bias": 0.5,
    "gen_2d_lut_weight_bias.basis_luts_bank.bias": 0.5,
    "basic_luts": 0.2,
    "model.ending.bias": 0.3,
    "model.ending2.bias": 0.1,
}
SCALES = {"conv_last.weight": 0.3, "_bank.weight": 0.2, "ending.weight": 0.1, "ending2.weight": 0.03}


def create_state_dict(layers):
    """Create the tensors that `layers` describe. The name of each one is its seed."""
    tensors = {}
    for name, shape in (item for layer in layers for item in layer.items()):
        values = np.random.RandomState(zlib.crc32(name.encode())).uniform(-1, 1, shape)
        if name.endswith("weight"):
            values = values * np.sqrt(2 / values[0].size) if values.ndim > 1 else 1 + values / 4
        else:
            values *= 0.1
        values *= next((scale for suffix, scale in SCALES.items() if name.endswith(suffix)), 1)
        values += next((offset for suffix, offset in OFFSETS.items() if name.endswith(suffix)), 0)
        tensors[name] = torch.from_numpy(values).float()
    return tensors


def create_codes():
    """Create the image for which the tests store the official networks' outputs: shape (16, 24, 3), uint8."""
    return np.random.RandomState(0).randint(256, size=(16, 24, 3)).astype(np.uint8)
