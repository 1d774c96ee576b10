"""The fuzz targets: where their sources, seeds and kept inputs are."""

import importlib
import sys
from pathlib import Path

FOLDER = Path(__file__).parent
TARGETS = sorted(source.stem for source in FOLDER.glob("targets/*.c"))

# Seeds are made with the builders of the unit tests.
sys.path.append(str(FOLDER.parent / "unit"))


def write_seeds(target: str, folder: Path) -> list[Path]:
    """Writes what seeds() in seeds/TARGET.py yields."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = []
    for number, content in enumerate(importlib.import_module(f"fuzz.seeds.{target}").seeds()):
        paths.append(folder / f"seed-{number}")
        paths[-1].write_bytes(content)
    return paths


def kept_inputs(target: str) -> list[Path]:
    """The inputs that once showed a fault."""
    return sorted(FOLDER.glob(f"kept/{target}/*"))
