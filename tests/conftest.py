import json
import os
import signal
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
import skimage.data
from hypothesis import settings
from PIL import Image

settings.register_profile("quick", derandomize=True, max_examples=60, deadline=None, database=None)
settings.load_profile("quick")

FACETOOL = str(Path(sys.executable).with_name("facetool"))
# Where Eileen Collins's eyes, nose and mouth corners are in NASA's portrait, read off the picture by a model.
ASTRONAUT_KEYPOINTS = np.array([(204, 101), (247, 103), (224, 127), (202, 141), (245, 143)])


class Run(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def records(self):
        return [json.loads(line) for line in self.out.split("\n") if line]


def cli(*arguments, stdin="", status=0, env=None):
    """Run the installed command, and check its exit status and that it shows no traceback."""
    done = subprocess.run(
        [FACETOOL, *map(str, arguments)], input=stdin, capture_output=True, encoding="utf-8",
        errors="surrogateescape", env=os.environ | (env or {}),
    )  # fmt: skip
    assert "Traceback" not in done.stderr and "internal error" not in done.stderr, done.stderr
    assert done.returncode == status, done.stderr
    return Run(done.returncode, done.stdout, done.stderr)


def lines(*records):
    return "".join(json.dumps(record) + "\n" for record in records)


def save(path, pixels, **options):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return Path(path)


def files_in(folder):
    return sorted(str(path.relative_to(folder)) for path in Path(folder).rglob("*") if path.is_file())


@pytest.fixture(autouse=True)
def _own_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("FACETOOL_MODELS", str(tmp_path / ".models"))
    monkeypatch.delenv("FACETOOL_BACKEND", raising=False)


@pytest.fixture(scope="session")
def astronaut():
    return skimage.data.astronaut()


@pytest.fixture(scope="session")
def portrait(astronaut):
    """Not square, with one face."""
    return np.ascontiguousarray(astronaut[:240, 80:380])


@pytest.fixture(scope="session")
def pair(portrait):
    """A large face on the left and a small one on the right."""
    small = np.zeros((240, 150, 3), np.uint8)
    small[60:180] = Image.fromarray(portrait).reduce(2)
    return np.hstack([portrait, small])


@pytest.fixture
def shared():
    if "FACETOOL_DATA" not in os.environ:
        pytest.skip("FACETOOL_DATA does not name the third-party data")
    return Path(os.environ["FACETOOL_DATA"])


def heed_signals():
    """For a child that is to be stopped: a background job inherits SIGINT ignored."""
    for stop in signal.SIGINT, signal.SIGTERM:
        signal.signal(stop, signal.SIG_DFL)
