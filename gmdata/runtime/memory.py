"""The amount of memory that this process and its children may use."""

from pathlib import Path, PurePosixPath

CGROUP_ROOT = Path("/sys/fs/cgroup")
CGROUP_MEMBERSHIP = Path("/proc/self/cgroup")


def get_available_memory() -> int:
    """Return the host's available memory in bytes, or the limit of a container or batch job if that is lower."""
    import psutil

    return min([psutil.virtual_memory().available, *_read_cgroup_limits()])


def _read_cgroup_limits() -> list[int]:
    """Return the memory limits in bytes of this process's Linux control group and of its ancestors."""
    limit_files = []
    for line in CGROUP_MEMBERSHIP.read_text().splitlines() if CGROUP_MEMBERSHIP.exists() else []:
        _, controllers, group = line.split(":", 2)
        relative = PurePosixPath(group.lstrip("/"))
        for directory in (relative, *relative.parents):
            if not controllers:  # cgroup v2
                limit_files.append(CGROUP_ROOT / directory / "memory.max")
            elif "memory" in controllers.split(","):  # cgroup v1
                limit_files.append(CGROUP_ROOT / "memory" / directory / "memory.limit_in_bytes")
    values = (path.read_text().strip() for path in limit_files if path.exists())
    return [int(value) for value in values if value != "max"]
