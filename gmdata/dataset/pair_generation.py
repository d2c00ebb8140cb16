"""Generation of the pairs of one source. This part of a build runs on the workers."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from ..constants import SDR_WHITE_NITS
from ..develop.tone_mapping import RAW_MAX_EXPOSURE, develop_scene
from ..errors import InputError, attach_error_path, import_extra
from ..formats.colour_defaults import ColourDefaults
from ..formats.image_file import ImageFile
from ..formats.reader import open_image
from ..formats.suffixes import is_video_file
from ..gain import Pair
from ..image import HdrImage, SdrImage
from ..kernels.pointwise import compute_min_max
from ..runtime.hashing import compute_sha256
from .config import PairConfig
from .download import download_file
from .gamut import widen_primaries
from .importers.benchmark_images import read_benchmark_sample
from .manifest import get_stored_size
from .pair_io import compute_pair_checksums, write_pair
from .perceptual_hash import compute_perceptual_hash
from .tasks import BuildTask, PairRecord, get_staged_id

_MAX_MEAN_RATIO = 30  # between the renditions of a pair; confusing SDR white with 1 cd/m² gives 203


def generate_pairs(task: BuildTask) -> list[PairRecord]:
    """Download the source if necessary, write its pairs to the staging directory, and describe each of them."""
    source = task.source
    is_new_download = source.url is not None and download_file(source.url, source.path)
    try:
        with attach_error_path(source.path):
            return _stage_clip_pairs(task) if is_video_file(source.path) else _stage_pairs(task)
    except InputError as error:
        if is_new_download:
            source.path.unlink(missing_ok=True)  # possibly an error page, so the next build requests it again
        elif source.url:
            reason = f"{error.reason}. The file existed before this build: remove it to download it again"
            raise InputError(reason, error.file) from error
        raise


def _stage_pairs(task: BuildTask) -> list[PairRecord]:
    source, config = task.source, task.config
    image_file = open_image(source.path, ColourDefaults(config.transfer, config.primaries, config.unit))
    sha256 = compute_sha256(source.path)
    rngs = [np.random.default_rng([config.seed % 2**64, int(sha256, 16), i]) for i in range(config.variants or 0)]

    sdr: SdrImage | None = None
    if source.benchmark:
        kind = source.benchmark.benchmark
        sdr, hdr = read_benchmark_sample(source.path, source.benchmark)
    elif source.sdr:
        from .alignment import check_alignment  # imports SciPy

        kind = "own-pair"
        sdr, hdr = open_image(source.sdr).sdr(), image_file.hdr().replace_non_finite()
        check_alignment(sdr, hdr)
        _check_unit(sdr, hdr, image_file, config)
    elif image_file.gain_map:
        kind = "gain-map"
        sdr, hdr = image_file.read_renditions()
    elif image_file.gain_map_error:
        raise image_file.create_gain_map_error()
    else:
        kind = "raw" if image_file.kind == "raw" else "scene"
        hdr = image_file.hdr().replace_non_finite()
    if compute_min_max(hdr.pixels)[1] <= 0:
        raise InputError("is entirely black: the HDR image has no positive value")
    perceptual_hash = compute_perceptual_hash(hdr.pixels)

    pairs = _pair_renditions(sdr, hdr, config, rngs) if sdr else _develop_pairs(hdr, image_file, config, rngs)
    percentages = config.page_percent or 0, config.phone_percent or 0, config.portrait_percent or 0
    if rngs and any(percentages):
        from ..develop.variants import replace_variants  # imports SciPy

        pairs = replace_variants(pairs, rngs, *percentages)
    return _write_pairs(task, ((pair, perceptual_hash) for pair in pairs), kind, sha256, image_file.exif.capture)


def _stage_clip_pairs(task: BuildTask) -> list[PairRecord]:
    """Stage `variants` frames of a pair of clips. They have one source, and so one group."""
    source, config = task.source, task.config
    if source.sdr is None:
        raise InputError("is a video: pass --sdr with a directory that has its SDR version under the same name")
    import_extra("av", "video")
    from .clip_pairs import sample_renditions

    pairs = (
        (_create_pair(sdr, hdr, config.long_side), compute_perceptual_hash(hdr.pixels))
        for sdr, hdr in sample_renditions(source.sdr, source.path, config.variants or 1)
    )
    return _write_pairs(task, pairs, "own-pair", compute_sha256(source.path), {})


def _write_pairs(
    task: BuildTask, pairs: Iterable[tuple[Pair, str]], kind: str, sha256: str, capture: Mapping[str, object]
) -> list[PairRecord]:
    """Write `pairs`, each given with its perceptual hash, to the staging directory, and describe them."""
    records = []
    for variant, (pair, perceptual_hash) in enumerate(pairs):
        if not pair.sdr.pixels.max():
            continue  # a crop of a black region has no content either
        staged_id = get_staged_id(task.key, variant)
        write_pair(pair, task.config.gain_bits, task.staging_directory, staged_id)
        records.append(
            PairRecord(
                kind=kind,
                variant=variant,
                width=pair.gain.shape[1],
                height=pair.gain.shape[0],
                primaries=pair.sdr.primaries,
                qmax=pair.qmax,
                source_sha256=sha256,
                stored_bytes=get_stored_size(task.staging_directory, staged_id),
                crc32=compute_pair_checksums(task.staging_directory, staged_id),
                likeness=perceptual_hash,
                capture=dict(capture),
            )
        )
    if not records:
        raise InputError("is entirely black: every code value of the SDR image is 0")
    return records


def _check_unit(sdr: SdrImage, hdr: HdrImage, image_file: ImageFile, config: PairConfig) -> None:
    """Reject a linear HDR file whose brightness, relative to its SDR image, shows that its unit is wrong."""
    if image_file.encoding.transfer != "linear" or image_file.kind == "raw":
        return
    step = max(1, max(hdr.pixels.shape) // 1024)
    sdr_mean = SdrImage(sdr.pixels[::step, ::step]).to_linear().pixels.mean(dtype=float)
    hdr_mean = np.maximum(hdr.pixels[::step, ::step], 0).mean(dtype=float)
    if not sdr_mean or not hdr_mean:
        return
    ratio = hdr_mean / sdr_mean
    if config.unit == "nits" and ratio < 1 / _MAX_MEAN_RATIO:
        advice = "if 1.0 is SDR white, pass --unit white instead of --unit nits"
    elif config.unit is None and image_file.has_unknown_unit and not 1 / _MAX_MEAN_RATIO < ratio < _MAX_MEAN_RATIO:
        advice = f"pass --unit nits if it is in cd/m², or --unit white if 1.0 is SDR white ({SDR_WHITE_NITS:g} cd/m²)"
    else:
        return
    raise InputError(f"its mean is {ratio:.3g} times that of its SDR image, so its unit seems wrong: {advice}")


def _create_pair(sdr: SdrImage, hdr: HdrImage, long_side: int | None) -> Pair:
    sdr, hdr = sdr.limit_size(long_side), hdr.limit_size(long_side)
    return Pair.from_images(widen_primaries(sdr, hdr), hdr)


def _pair_renditions(
    sdr: SdrImage, hdr: HdrImage, config: PairConfig, rngs: list[np.random.Generator]
) -> Iterator[Pair]:
    """Yield the pairs of a source that has both renditions."""
    if config.variants is None:
        yield _create_pair(sdr, hdr, config.long_side)
        return
    from ..develop import variants  # imports SciPy

    yield from variants.generate_pair_variants(widen_primaries(sdr, hdr), hdr, rngs, config.long_side)


def _develop_pairs(
    scene: HdrImage, image_file: ImageFile, config: PairConfig, rngs: list[np.random.Generator]
) -> Iterator[Pair]:
    """Yield the pairs of a source that has no SDR rendition. Exposure is automatic, so its unit is irrelevant."""
    is_raw = image_file.kind == "raw"
    if config.variants is None:
        max_exposure = RAW_MAX_EXPOSURE if is_raw else np.inf
        yield Pair.from_images(*develop_scene(scene.limit_size(config.long_side), max_exposure=max_exposure))
        return
    from ..develop import variants  # imports SciPy

    if image_file.is_display_hdr:
        yield from variants.generate_graded_variants(scene, rngs, config.long_side)
    else:
        yield from variants.generate_scene_variants(scene, rngs, config.long_side, raw=is_raw)
