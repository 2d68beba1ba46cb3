"""A new study's files: a small working one, or a copy of a shipped experiment."""

import re
from pathlib import Path

from riskstudy.core.errors import InputError, unknown

_CONFIG = """\
# Check it with `riskstudy check {name}.toml`, and run it with `riskstudy run {name}.toml`.

title = "{name}"
seed = 1
replications = 2_000
loss = "squared"                 # `riskstudy list` shows the other losses, models and estimators

[grid]                           # every combination is run; "$n" below stands for the level of n
n = [10, 40]
df = [5, 10, 30]

[model]
use = "methods.py:generate"
n = "$n"

[truth]                          # theta is what is estimated
theta = 0
df = "$df"

[estimators]                     # label = estimator; other keys reach your function as keywords
Mean = {{ use = "methods.py:trimmed_mean", share = 0 }}
Trimmed = {{ use = "methods.py:trimmed_mean", share = 0.2 }}
Median = "sample_median"
"""

_METHODS = '''\
"""The study's own code. Edit it and run the study again."""

import numpy as np


def generate(theta, df, n, rng):
    """One data set: an array, a tuple, a DataFrame or anything else. Draw from `rng`."""
    return theta + rng.standard_t(df, size=n)


def trimmed_mean(x, share):
    """One estimate from one data set. For coverage too, return {"estimate": ..., "se": ...}."""
    cut = int(share * len(x))
    return np.sort(x)[cut : len(x) - cut].mean()
'''


def shipped() -> dict[str, Path]:
    """The configs of the shipped experiments, by name. A wheel holds them inside the package, a checkout beside it."""
    package = Path(__file__).parents[1]
    folder = package / "experiments" if (package / "experiments").is_dir() else package.parent / "experiments"
    return {path.stem: path for path in sorted(folder.glob("*.toml"))}


def create(folder: Path, source: str | None = None) -> list[Path]:
    """Write a study in `folder`, named after it, and list its files with the config first. Nothing is overwritten."""
    name = folder.resolve().name
    if not re.fullmatch(r"\w[\w .-]*", name):
        raise InputError(f"{name!r} cannot name a study. Use letters, digits, - and _.")
    if source is None:
        files = {f"{name}.toml": _CONFIG.format(name=name).encode(), "methods.py": _METHODS.encode()}
    else:
        files = _copy_of(source.removesuffix(".toml"), name)
    paths = [folder / file for file in files]
    for path in paths:
        if path.exists() or path.is_symlink():
            raise InputError(f"{path} already exists, and is left alone. Choose another name.")
    for path, content in zip(paths, files.values(), strict=True):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    return paths


def _copy_of(source: str, name: str) -> dict[str, bytes]:
    experiments = shipped()
    if source not in experiments:
        raise unknown("shipped experiment", source, experiments)
    config, folder = experiments[source].read_bytes(), experiments[source].parent
    quoted = re.findall(r'"([\w/-]+\.\w+)[":]', config.decode())
    return {f"{name}.toml": config} | {
        file: (folder / file).read_bytes() for file in quoted if (folder / file).is_file()
    }
