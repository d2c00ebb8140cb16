"""HTTP downloads that resume, stop after a bounded time, and never present a partial file as complete."""

import email.message
import email.utils
import http.client
import re
import time
import urllib.error
import urllib.request
from datetime import UTC
from pathlib import Path
from typing import NamedTuple

from ..errors import InputError, is_disk_full
from ..runtime.hashing import compute_digest
from ..runtime.journal import Journal

MAX_BYTES = 1 << 30
MAX_STALLS = 5  # consecutive attempts that receive no new data
MAX_ATTEMPTS = 100
MAX_RETRY_AFTER_SECONDS = 300  # the total that one download waits at the server's request
INITIAL_BACKOFF_SECONDS = 0.25  # doubles with each stall
TIMEOUT_SECONDS = 30
_TRANSIENT_STATUS_CODES = (408, 425, 429)


class _Version(NamedTuple):
    """Identifies the content of a URL. Either field is None if the server does not state it."""

    validator: str | None  # a strong ETag, or else the Last-Modified date
    size: int | None


def download_file(url: str, path: Path) -> bool:
    """Download `url` to `path`, unless `path` exists. Incomplete data is kept in a hidden file for a later call.

    Returns:
        Whether this call created `path`.

    Raises:
        InputError: The download failed permanently, or made no progress in `MAX_STALLS` attempts.
    """
    if path.exists() or path.is_symlink():
        return False
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{compute_digest(path.name)}.gmlut-download")
    version_path = partial.with_suffix(".gmlut-version")
    partial.touch()
    try:
        _retry_requests(url, partial, version_path)
        partial.replace(path)
    finally:
        if not partial.exists() or not partial.stat().st_size:
            partial.unlink(missing_ok=True)
            version_path.unlink(missing_ok=True)
    return True


def _retry_requests(url: str, partial: Path, version_path: Path) -> None:
    """Repeat `_request_remainder` until `partial` is complete."""
    largest_size = partial.stat().st_size
    stall_count, total_requested_delay, reason = 0, 0.0, ""
    for _ in range(MAX_ATTEMPTS):
        requested_delay = 0.0
        try:
            if _request_remainder(url, partial, version_path):
                return
            reason = "the connection closed early"
        except urllib.error.HTTPError as error:
            error.close()
            reason = f"HTTP {error.code} {error.reason}"
            if error.code < 500 and error.code not in _TRANSIENT_STATUS_CODES:
                break
            requested_delay = _parse_retry_after(error.headers.get("Retry-After", ""))
        except (OSError, http.client.HTTPException, UnicodeError) as error:
            if is_disk_full(error):
                raise
            reason = str(error)
        size = partial.stat().st_size
        stall_count = 0 if size > largest_size else stall_count + 1
        largest_size = max(largest_size, size)
        total_requested_delay += requested_delay
        if total_requested_delay > MAX_RETRY_AFTER_SECONDS:
            reason += f", with Retry-After of {requested_delay:.0f} s: run the build again later"
            break
        if stall_count == MAX_STALLS:
            break
        time.sleep(max(requested_delay, INITIAL_BACKOFF_SECONDS * (2**stall_count - 1)))
    raise InputError(f"could not be downloaded from {url}: {reason}")


def _parse_retry_after(header: str) -> float:
    """Return the delay in seconds of a Retry-After header (RFC 9110, 10.2.3), or 0 if it is invalid."""
    if header.strip().isdecimal():
        return float(header)
    try:
        date = email.utils.parsedate_to_datetime(header)
    except (ValueError, OverflowError):
        return 0
    return max(0, date.replace(tzinfo=date.tzinfo or UTC).timestamp() - time.time())


def _get_validator(headers: email.message.Message) -> str | None:
    """Return a value for If-Range, which does not allow weak entity tags (RFC 9110, 13.1.5)."""
    entity_tag = headers.get("ETag")
    return entity_tag if entity_tag and not entity_tag.startswith("W/") else headers.get("Last-Modified")


def _request_remainder(url: str, partial: Path, version_path: Path) -> bool:
    """Send one request, add the response to `partial`, and return whether the file is known to be complete."""
    versions: Journal[_Version] = Journal(version_path)
    url_key = compute_digest(url)
    stored_version = _Version(*versions.records[url_key]) if url_key in versions.records else None
    offset = partial.stat().st_size if stored_version else 0
    headers = {"Range": f"bytes={offset}-"} if offset else {}
    if offset and stored_version and stored_version.validator:
        headers["If-Range"] = stored_version.validator
    try:
        response = urllib.request.urlopen(urllib.request.Request(url, headers=headers), timeout=TIMEOUT_SECONDS)
    except urllib.error.HTTPError as error:
        if error.code != http.HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
            raise
        error.close()
        is_same_size = stored_version is not None and stored_version.size in (None, offset)
        if is_same_size and error.headers.get("Content-Range") == f"bytes */{offset}":
            return True
        partial.write_bytes(b"")
        return False

    with response, partial.open("rb+") as stream:
        start, version = 0, _Version(_get_validator(response.headers), response.length)
        if response.status == http.HTTPStatus.PARTIAL_CONTENT:
            content_range = re.fullmatch(r"bytes (\d+)-\d+/(\d+)", response.headers.get("Content-Range", ""))
            if content_range:
                start, version = int(content_range[1]), version._replace(size=int(content_range[2]))
            if not content_range or start > offset or (start and _has_changed(stored_version, version)):
                stream.truncate(0)
                return False
        stream.seek(start)
        stream.truncate()
        if not start:
            versions.remove()
            versions.add(url_key, version)
        while block := response.read1(1 << 20):
            stream.write(block)
            if max(stream.tell(), version.size or 0) > MAX_BYTES:
                raise InputError(f"{url} is larger than the limit of {MAX_BYTES >> 20} MiB")
        if version.size is not None:
            return stream.tell() == version.size
        # Without a length or a final chunk, the end looks like a dropped connection, so it must occur twice.
        return bool(response.chunked or stream.tell() == offset > 0)


def _has_changed(stored: _Version | None, current: _Version) -> bool:
    """Detect changed content on a server that ignores If-Range or provides no validator."""
    return stored is None or any(
        None not in (old, new) and old != new for old, new in zip(stored, current, strict=True)
    )
