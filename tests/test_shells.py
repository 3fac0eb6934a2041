"""Completions in each shell, the manual pages, and the examples in the help."""

import json
import os
import pty
import select
import shutil
import subprocess
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from conftest import FACETOOL, cli, files_in, save
from test_train_landmarks import leaf, pts
from test_video import make_clip

from facetool.cli.main import facetool
from facetool.cli.shell.outline import outline
from facetool.io.records import read_records
from facetool.models import registry

ROOT = Path(__file__).parent.parent
COMMANDS = list(outline(facetool).walk())
SCRIPTS = {"bash": "facetool.bash", "zsh": "_facetool", "fish": "facetool.fish"}
STARTS = {
    "bash": (["bash", "--norc", "-i"], "source {}/facetool.bash"),
    "zsh": (["zsh", "-fi"], "fpath=({} $fpath); autoload -U compinit; compinit -uD"),
}
TYPED = {
    "reen": "reenact",
    "train mt": "train mtcnn",
    "models get zh": "models get zhang2016",
    "matte a.png --save-t": "matte a.png --save-trimap",
    "align-aam --method rl": "align-aam --method rlms",
    "detect holi": "detect holiday.png",
    "reenact --target holi": "reenact --target holiday.png",
}


def needs(program):
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")


def test_the_committed_files_are_what_the_commands_give():
    for shell, name in SCRIPTS.items():
        assert cli("completions", shell).out == (ROOT / "completions" / name).read_text(), "run make generated"
    cli("man", "-o", "man")
    ours, committed = (
        {name: (top / name).read_text() for name in files_in(top)} for top in (Path("man"), ROOT / "man")
    )
    assert ours == committed, "run make generated"


@pytest.mark.parametrize("shell", ["bash", "zsh"])
def test_tab_in_a_terminal(shell):
    needs(shell)
    Path("holiday.png").touch()
    (command, setup), (terminal, inner) = STARTS[shell], pty.openpty()
    environment = {"PATH": os.environ["PATH"], "HOME": str(Path.cwd()), "TERM": "xterm", "PS1": "ready> "}
    with subprocess.Popen(
        command, stdin=inner, stdout=inner, stderr=inner, env=environment, start_new_session=True
    ) as child:
        lines = [
            setup.format(ROOT / "completions"),
            'facetool() { echo "$*" >> seen; }',
            *(f"facetool {words}\t" for words in TYPED),
        ]
        try:
            for line in [*lines, "exit"]:
                shown = b""
                while b"ready> " not in shown.rpartition(b"\n")[2]:
                    assert select.select([terminal], [], [], 30)[0], shown
                    shown += os.read(terminal, 4096)
                os.write(terminal, f"{line}\n".encode())
            child.wait(30)
        finally:
            child.kill()
    assert [line.rstrip("= ") for line in Path("seen").read_text().splitlines()] == list(TYPED.values())


def test_fish():
    needs("fish")
    Path("holiday.png").touch()
    for typed, whole in TYPED.items():
        script = f"source {ROOT}/completions/facetool.fish; complete -C 'facetool {typed}'"
        offered = subprocess.run(["fish", "--no-config", "-c", script], capture_output=True, text=True, check=True)
        assert [line.split("\t")[0] for line in offered.stdout.splitlines()] == whole.split()[-1:], offered.stderr


def test_the_pages_render_without_warnings():
    needs("groff")
    for page in sorted((ROOT / "man").glob("*/*")):
        shown = subprocess.run(["groff", "-man", "-ww", "-Tutf8", "-P-cbou", page], capture_output=True, text=True)
        assert not shown.stderr and page.stem in shown.stdout


@pytest.fixture
def files(portrait):
    """What the examples name. The published model is there already, so that nothing is downloaded."""
    save("photos/a.jpg", portrait)
    save("photos/b.jpg", portrait[:, ::-1])
    save("portrait.jpg", portrait)
    for name in "clip.mp4", "driver.mp4":
        make_clip(name, [np.roll(portrait, shift, axis=1) for shift in range(3)])
    for seed in range(6):
        image, points = leaf(seed)
        save(f"labelled/{seed}.png", image).with_suffix(".pts").write_text(pts(points))
    Path("boxes.json").write_text('{"a.jpg": [{"box": [100, 60, 190, 175]}]}')
    registry.install(Path(shutil.copy(registry.BUNDLED / "mtcnn.npz", "detector.npz")), "zhang2016")


def closed(schema):
    """With no field allowed that it does not describe."""
    parts = [schema, *schema["$defs"].values()]
    for part in (part for part in parts if "properties" in part):
        part["additionalProperties"] = False
    return jsonschema.Draft202012Validator(schema)


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: " ".join(command.words))
def test_the_example_runs_and_its_records_match_the_schema(command, files):
    assert command.examples and all(command.words[-1] in example for example in command.examples)
    environment = os.environ | {"PATH": f"{Path(FACETOOL).parent}:{os.environ['PATH']}"}
    for example in command.examples:
        line = example.replace("~", "home")
        done = subprocess.run(["bash", "-o", "pipefail", "-c", line], capture_output=True, text=True, env=environment)
        assert done.returncode == 0, done.stderr
    records = [json.loads(line) for line in done.stdout.splitlines() if line.startswith('{"schema"')]
    records += [record for name in Path().glob("*.jsonl") for record in read_records(name)]
    records += read_records_of_track()
    validator = closed(json.loads(cli("schema").out)) if records else None
    for record in records:
        validator.validate(record)


def read_records_of_track():
    return cli("export", "clip.npz", "--format", "jsonl").records if Path("clip.npz").exists() else []
