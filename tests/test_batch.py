"""What every command promises: order, error records, exit status, and no partial files."""

import json
import os
import resource
import signal
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from conftest import FACETOOL, cli, files_in, heed_signals, lines, save

BLANK = np.zeros((30, 40, 3), np.uint8)


def test_folders_are_scanned_in_order_and_junk_is_passed_over():
    names = ["-x.png", "100% {a}.PNG", "b/a.png", "b/c/d.jpg", "c.png", "new\nline.png", "顔.png", "\udce9.png"]
    for name in names:
        save(f"in/{name}", BLANK)
    for junk in (".DS_Store", "._c.png", "Thumbs.db", "c.pts", "c.json", "__MACOSX/c.png", ".git/c.png"):
        Path("in", junk).parent.mkdir(exist_ok=True)
        Path("in", junk).write_text("junk")
    Path("in/b/loop").symlink_to("..")
    run = cli("detect", "in/")
    assert [(record["source"], record["name"]) for record in run.records] == [(f"in/{name}", name) for name in names]
    assert run.err.splitlines()[-1] == "facetool: 8 images, 0 faces"
    cli("draw", "-o", "out", stdin=run.out)
    assert files_in("out") == sorted(str(Path(name).with_suffix(".png")) for name in names)


def test_bad_files_get_a_record_and_a_line_each_and_the_batch_goes_on(portrait):
    whole = save("in/d.jpg", portrait).read_bytes()
    for name, data in {"a.jpg": whole[:3000], "b.png": b"", "c.jpg": b"<html>", "e.mp4": b"no video"}.items():
        Path("in", name).write_bytes(data)
    run = cli("detect", "in", "missing.jpg", status=1)
    assert ["error" in record for record in run.records] == [True, True, True, False, True, True]
    assert run.records[0] == {
        "schema": "facetool/1",
        "source": "in/a.jpg",
        "name": "a.jpg",
        "error": "the JPEG data ends early",
    }
    assert "facetool: in/b.png: the file is empty\n" in run.err
    assert run.err.endswith("1 image, 1 face, 5 failed\n")
    later = cli("crop", "-o", "out", stdin=run.out, status=1)
    assert later.records[0] == run.records[0] and files_in("out") == ["d.png"]


@pytest.mark.parametrize("command", [["detect", "-o", "x.jsonl"], ["crop", "-o", "x"], ["export", "-o", "x.csv"]])
def test_no_input_is_an_error_and_writes_nothing(command):
    Path("empty").mkdir()
    for inputs in ([], ["empty"]):
        assert "no images" in cli(*command, *inputs, stdin="\n", status=1).err
    assert [path.name for path in Path().iterdir()] == ["empty"]


def test_the_bytes_do_not_depend_on_jobs(pair):
    for number in range(6):
        save(f"in/{number}.jpg", pair[number * 5 :, number * 7 :])
    results = []
    for jobs in (1, 5):
        cli("detect", "in", "-o", "faces.npz", "--jobs", jobs)
        out = cli("crop", "faces.npz", "-o", "out", "--jobs", jobs).out
        results.append([out, *(path.read_bytes() for path in (Path("faces.npz"), *sorted(Path("out").iterdir())))])
    assert results[0] == results[1] and len(results[0]) == 14


def test_unknown_fields_are_kept_and_root_finds_sources(portrait):
    save("far/a.png", portrait)
    (record,) = cli("detect", "--root", "far", stdin=lines({"source": "a.png", "mine": [1, {"x": None}]})).records
    assert (record["source"], record["mine"], len(record["faces"])) == ("a.png", [1, {"x": None}], 1)


def test_a_record_for_another_size_of_image_is_an_error(portrait):
    record = {"source": str(save("a.png", portrait)), "width": 600, "height": 480, "faces": [{"box": [1, 1, 9, 9]}]}
    assert "600×480" in cli("crop", "-o", "out", stdin=lines(record), status=1).err


def test_records_never_replace_an_input(portrait):
    before = save("a.png", portrait).read_bytes()
    cli("detect", "a.png", "-o", "faces.jsonl")
    cli("detect", "faces.jsonl", "-o", "faces.jsonl", status=2)
    cli("detect", "faces.jsonl", "-o", "a.png", status=2)
    assert Path("a.png").read_bytes() == before


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_leaves_the_old_file_and_no_other(stop):
    save("a.png", BLANK)
    Path("out").mkdir()
    Path("out/faces.jsonl").write_text("old")
    with subprocess.Popen(
        [FACETOOL, "detect", "-o", "out/faces.jsonl"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=heed_signals,
    ) as process:
        process.stdin.write(lines({"source": "a.png"}).encode())
        process.stdin.flush()
        while len(os.listdir("out")) < 2 and process.poll() is None:  # noqa: PTH208
            time.sleep(0.01)
        process.send_signal(stop)
        assert process.wait(60) == -stop and b"Traceback" not in process.stderr.read()
    assert files_in("out") == ["faces.jsonl"] and Path("out/faces.jsonl").read_text() == "old"


def test_a_closed_pipe_ends_quietly():
    Path("many.jsonl").write_text(lines({"source": "a.png", "faces": []}) * 20_000)
    done = subprocess.run(f"'{FACETOOL}' export --format jsonl many.jsonl | head -1", shell=True, capture_output=True)
    assert json.loads(done.stdout)["source"] == "a.png" and done.stderr == b""


@pytest.mark.parametrize(
    "command", [["export", "-o", "out/x.json"], ["export", "-o", "out/x.csv"], ["draw", "-o", "out/x.png"]]
)
def test_a_full_disk_gives_one_line_and_no_file(portrait, command):
    Path("a.jsonl").write_text(lines({"source": str(save("a.png", portrait)), "faces": [{"box": [1, 2, 3, 4]}] * 999}))
    done = subprocess.run(
        [FACETOOL, *command, "a.jsonl"], capture_output=True, text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)),
    )  # fmt: skip
    assert (done.returncode, done.stderr) == (1, f"facetool: cannot write {command[-1]}: File too large\n")
    assert files_in("out") == []
