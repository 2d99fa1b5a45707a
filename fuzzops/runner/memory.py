"""How much a process holds."""

from pathlib import Path


def footprint(process: int | str = "self") -> tuple[int, int]:
    """The peak of its resident bytes, and its number of memory maps. Zeros without /proc."""
    try:
        status = Path(f"/proc/{process}/status").read_text().splitlines()
        maps = Path(f"/proc/{process}/maps").read_bytes().count(b"\n")
    except OSError:
        return 0, 0
    sizes = [int(line.split()[1]) for line in status if line.startswith(("VmHWM", "VmRSS"))]
    return 1024 * max(sizes, default=0), maps
