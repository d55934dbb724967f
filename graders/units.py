"""Units of size."""

KIB = 1024
MIB = 1024**2
GIB = 1024**3


def describe_bytes(count: int) -> str:
    for unit, size in (("GiB", GIB), ("MiB", MIB), ("KiB", KIB)):
        if count >= size:
            return f"{count / size:.4g} {unit}"
    return f"{count} bytes"
