"""File name suffixes by which images are recognised when a directory is searched."""

from pathlib import Path


def _to_suffixes(extensions: str) -> frozenset[str]:
    return frozenset(f".{extension}" for extension in extensions.split())


RAW_SUFFIXES = _to_suffixes(
    "3fr arw cr2 cr3 crw dcr dng erf iiq kdc mef mos mrw nef nrw orf pef raf raw rw2 rwl sr2 srf srw x3f"
)
# Some of these formats can also hold HDR.
SDR_SUFFIXES = _to_suffixes("jpg jpeg jpe jfif heic heif hif avif jxl jxr wdp hdp png tif tiff webp")
IMAGE_SUFFIXES = RAW_SUFFIXES | SDR_SUFFIXES | _to_suffixes("exr hdr pic pfm npy")
# Video files are processed only if they are named explicitly.
VIDEO_SUFFIXES = _to_suffixes("3gp avi flv m2ts m4v mkv mov mp4 mpeg mpg mts mxf ts webm wmv y4m")
# Image formats that cannot be read. Commands report these files instead of skipping them.
UNSUPPORTED_SUFFIXES = _to_suffixes(
    "apng bmp bpg cin dds dib dpx fff fit fits fts gif gpr icns ico j2c j2k jp2 jpf jps jpx ktx ktx2"
    " mpo pam pbm pcx pgm pnm ppm psb psd qoi rgbe sgi svg tga xcf"
)


def is_video_file(path: Path) -> bool:
    """Return whether the input `path` names a video file."""
    return path.suffix.lower() in VIDEO_SUFFIXES and not path.is_dir()
