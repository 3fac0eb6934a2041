"""What the benchmarks share: where the data is, timing side by side, and tables."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

FACETOOL = str(Path(sys.executable).with_name("facetool"))


def shared(path):
    if "FACETOOL_DATA" not in os.environ:
        sys.exit("Set FACETOOL_DATA to the folder that holds data/ and models/; see docs/benchmarks.md.")
    return Path(os.environ["FACETOOL_DATA"]) / path


def timed(run):
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def side_by_side(*runs, repeats=7):
    """The median seconds of each function. They take turns, after a first call that is not counted."""
    return np.median([list(map(timed, runs)) for _ in range(repeats + 1)][1:], axis=0)


def process(*command):
    """A function that runs the command to its end."""
    return lambda: subprocess.run(list(map(str, command)), check=True, capture_output=True)


def peak_megabytes(*command):
    # A child's peak starts at its parent's size, so a small process stands in between.
    measure = (
        "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    return int(process(sys.executable, "-c", measure, *command)().stdout) / 1024


def measured(*command):
    """The seconds and the peak megabytes of one run."""
    peaks = []
    return timed(lambda: peaks.append(peak_megabytes(*command))), peaks[0]


def table(*header):
    print("\n|", " | ".join(header), "|\n" + "|---" * len(header) + "|")


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def comparison(label, ours, peer, unit="ms", *notes):
    scale = 1000 if unit == "ms" else 1
    row(label, f"{ours * scale:,.1f} {unit}", f"{peer * scale:,.1f} {unit}", f"{peer / ours:.1f}×", *notes)
