"""The Makefile in examples/experiment."""

import csv
import os
import subprocess
import sys
from pathlib import Path

from conftest import FACETOOL, files_in

MAKEFILE = Path(__file__).parent.parent / "examples/experiment/Makefile"


def make(*arguments):
    command = [
        "make",
        "-f",
        MAKEFILE,
        f"FACETOOL={FACETOOL}",
        f"PYTHON={sys.executable}",
        "METHODS=aam rlms",
        "SWEEP=0 4",
    ]
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFLAGS"))}
    return subprocess.run([*command, *arguments], capture_output=True, text=True, env=environment)


def test_it_runs_in_parallel_once_and_trusts_no_half_result():
    done = make("-j4")
    assert done.returncode == 0, done.stderr
    unfitted, fitted = csv.DictReader(Path("results/sweep.csv").read_text().splitlines())
    assert float(fitted["mean_error"]) < 0.7 * float(unfitted["mean_error"]) and Path("results/rlms.png").exists()
    assert not [name for name in files_in("results") if name.startswith(".")]
    assert "Nothing to be done" in make("-j4").stdout

    Path("results/aam.jsonl").unlink()
    Path("dying").write_text(
        f'#!/bin/bash\nif [ $1 = detect ]; then {FACETOOL} "$@" | sed -n 1,3p; kill -9 $$; fi\n{FACETOOL} "$@"'
    )
    Path("dying").chmod(0o755)
    assert make("FACETOOL=./dying", "results/aam.jsonl").returncode != 0
    assert not Path("results/aam.jsonl").exists()
