"""Task execution and file I/O common to all commands."""
