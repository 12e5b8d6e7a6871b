"""The first commands that a user runs, timed in turn in this checkout and in another.

A ratio is this checkout's over the other's, so below 1 is better. Each figure is the median of
--seeds rounds. It needs an idle machine and Linux.

  --other=FOLDER
      The other checkout, which must run on the same packages. By default it is this one,
      which shows the noise.
"""

import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from cra.cli import binary
from cra.core import InputError, files
from cra.core.fields import Field
from experiments.speed import flagged, fresh

_OTHER = Field("other", str, str(fresh.CHECKOUT))
_README = "train --env=pendulum --agent=tsvg --agent.truncation=20,40,100 --seeds=16"
_ONE_UPDATE = "train --env=pendulum --agent=tsvg --agent.env_steps=1600 --seeds=8"
# In order, from an empty compile cache.
_CASES = {
    "README, cold": f"{_README} --out=cold",
    "README, warm": f"{_README} --out=warm",
    "one update, first": f"{_ONE_UPDATE} --out=first",
    "one update, warm": f"{_ONE_UPDATE} --out=again",
    "report": "report warm",
}
_TINY = {"help": "--help"}


def one_round(cases: Mapping[str, str], checkouts: list[Path], flipped: bool) -> np.ndarray:
    """[case, checkout, usage]. The checkouts take turns, so that a drift in speed hits both."""
    found = np.empty((len(cases), len(checkouts), len(fresh.Usage._fields)))
    with tempfile.TemporaryDirectory() as root:
        folders = [Path(tempfile.mkdtemp(dir=root)) for _ in checkouts]
        for usages, line in zip(found, cases.values(), strict=True):
            for side in (1, 0) if flipped else (0, 1):
                usages[side] = fresh.command(line, folders[side], checkouts[side])
    return found


def row(case: str, ours: fresh.Usage, theirs: fresh.Usage) -> dict[str, Any]:
    return {
        "case": case,
        "s": ours.seconds,
        "other s": theirs.seconds,
        "time ratio": ours.seconds / theirs.seconds,
        "core-s ratio": ours.core_seconds / theirs.core_seconds,
        "peak MB": ours.resident_bytes / 1e6,
        "memory ratio": ours.resident_bytes / theirs.resident_bytes,
    }


def main(experiment: binary.Experiment, other: str) -> None:
    checkouts = [fresh.CHECKOUT, files.user_path(other, "other").absolute()]
    # Python would go on to the installed cra, and time that.
    if not (checkouts[1] / "cra/__main__.py").is_file():
        raise InputError(f"{checkouts[1]} is not a checkout of cra")
    cases = _TINY if experiment.tiny else _CASES
    rounds = [one_round(cases, checkouts, n % 2 == 1) for n in range(experiment.seeds)]
    medians = zip(cases, np.median(rounds, axis=0).tolist(), strict=True)
    experiment.table("side_by_side", [row(x, *map(fresh.Usage._make, pair)) for x, pair in medians])


if __name__ == "__main__":
    flagged.run(main, _OTHER, seeds=3)
