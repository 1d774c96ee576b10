"""Damaged copies of a file, and Python values in the form in which dump_file prints them."""

import math
import random
from collections.abc import Callable
from pathlib import Path

# What bad input may raise: corruption, an unsupported feature, a limit, text that is not UTF-8.
CLEAN_SQLSTATES = {"XX001", "0A000", "54000", "22021"}


def damage(data: bytes, rng: random.Random) -> bytes:
    """Overwrites, removes or inserts a few bytes."""
    damaged = bytearray(data)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at = rng.randrange(len(damaged))
        match rng.randrange(8):
            case 0:
                del damaged[at + 1 : at + rng.choice([2, 10, len(data)])]
            case 1:
                damaged[at:at] = rng.randbytes(rng.randrange(1, 5))
            case 2:
                length = min(rng.randrange(1, 10), len(damaged) - at)
                damaged[at : at + length] = b"\xff" * length
            case 3 | 4:
                damaged[at] ^= 1 << rng.randrange(8)
            case _:
                damaged[at] = rng.choice([0, 1, 0x7F, 0x80, rng.randrange(256)])
    return bytes(damaged)


def damaged_copies(
    path: Path, count: int, seed: int = 1, seal: Callable[[bytes], bytes] = bytes
) -> list[Path]:
    """Writes them beside the file.  `seal` may add framing that the damage must not touch."""
    rng = random.Random(seed)
    data = path.read_bytes()
    copies = [path.with_stem(f"{path.stem}-{number}") for number in range(count)]
    for copy in copies:
        copy.write_bytes(seal(damage(data, rng)))
    return copies


def printed(value: object) -> object:
    """Dates and times must be integers already, and a map a dict."""
    match value:
        case bytes():
            return "\\x" + value.hex()
        case float() if math.isnan(value):
            return "NaN"
        case float() if math.isinf(value):
            return "Infinity" if value > 0 else "-Infinity"
        case list():
            return [printed(item) for item in value]
        case dict():
            return {str(key): printed(item) for key, item in value.items()}
    return value
