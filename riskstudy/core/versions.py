"""The versions of the code that results depend on."""

import hashlib
import platform
from functools import cache
from pathlib import Path

import numpy as np
import scipy

from riskstudy import __version__


def versions() -> dict[str, str]:
    """Those that a manifest records."""
    return {
        "riskstudy": __version__,
        "python": platform.python_version(),
        "numpy": np.__version__,
        "scipy": scipy.__version__,
    }


@cache
def build() -> dict[str, str]:
    """What every number depends on. riskstudy counts by its text, since a checkout changes between versions."""
    package, digest = Path(__file__).parents[1], hashlib.sha256()
    for path in sorted(package.glob("*/**/*.py"), key=Path.as_posix):
        if path.relative_to(package).parts[0] not in ("cli", "report", "experiments"):
            digest.update(path.read_bytes().replace(b"\r", b""))  # A checkout on Windows may have other line ends.
    minor = platform.python_version().rpartition(".")[0]
    return versions() | {"riskstudy": f"{__version__}+{digest.hexdigest()[:12]}", "python": minor}
