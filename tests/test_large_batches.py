"""--resume, --shard, --cluster and lists of files."""

import json
import os
import socket
import subprocess
import sys
import weakref
from contextlib import ExitStack
from pathlib import Path

import numpy as np
import pytest
from conftest import FACETOOL, cli, files_in, save
from test_video import make_clip

from facetool.pipeline.inputs import Inputs


@pytest.fixture
def photos(pair, portrait):
    """With names that collide in an output, and one bad file."""
    for number in range(12):
        save(f"in/{number % 3}/{number:02d}.jpg", np.roll(pair, number, axis=1))
    save("in/0/00.png", portrait)
    save("in/0/03-face2.png", portrait)
    Path("in/1/bad.png").write_text("no picture")
    return "in"


def contents(folder):
    return {name: (Path(folder) / name).read_bytes() for name in files_in(folder) if "/." not in f"/{name}"}


def stamps(folder):
    return {name: (Path(folder) / name).stat().st_mtime_ns for name in contents(folder)}


@pytest.mark.parametrize("first", [[], ["--resume"]])
def test_resume_after_kill_9(photos, first):
    whole, expected = cli("crop", photos, "-o", "out", status=1).out, contents("out")
    assert files_in("out") == list(expected)
    Path("out").rename("whole")
    listed = "".join(line + "\n" for line in cli("detect", photos, status=1).out.splitlines())
    with subprocess.Popen(
        [FACETOOL, "crop", "-o", "out", *first], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as child:
        child.stdin.write("".join(listed.splitlines(keepends=True)[:12]).encode())
        child.stdin.flush()
        finished = [json.loads(child.stdout.readline()) for _ in range(4)]
        child.kill()
    before = stamps("out")
    resumed = cli("crop", "-o", "out", "--resume", stdin=listed, status=1)
    assert resumed.out == whole and contents("out") == expected
    kept = [os.path.relpath(face["crop"]["path"], "out") for record in finished for face in record["faces"]]
    assert all(stamps("out")[name] == before[name] for name in kept)


def test_resume_does_again_what_has_changed(photos, portrait):
    def run(*options):
        return cli("crop", photos, "-o", "out.d", "--resume", *options, status=1).err

    assert "0 were already done" in run() and "14 were already done" in run()
    Path("out.d/2/02.png").unlink()
    save("in/2/05.jpg", portrait)
    assert "12 were already done" in run()
    assert "0 were already done" in run("--size", 64) and ": 0 were already done" in run()
    assert "needs -o" in cli("detect", photos, "--resume", status=2).err


def test_resume_when_a_new_input_takes_an_old_name(portrait):
    save("b/x.png", portrait)
    save("a/x.png", portrait[:, ::-1])
    cli("crop", "b/x.png", "-o", "out", "--resume")
    resumed, files = cli("crop", "a/x.png", "b/x.png", "-o", "out/", "--resume").out, contents("out")
    assert "2 were already done" in cli("crop", "a/x.png", "b/x.png", "-o", "out", "--resume").err
    Path("out").rename("resumed")
    assert cli("crop", "a/x.png", "b/x.png", "-o", "out").out == resumed and contents("out") == files


def test_resume_trusts_a_finished_file_and_skips_whole_clips(photos, pair):
    make_clip("in/clip.mp4", [pair] * 3)
    cli("detect", photos, "-o", "faces.jsonl", status=1)
    expected = Path("faces.jsonl").read_bytes()
    for count in 14, 17:
        assert f"{count} were already done" in cli("detect", photos, "-o", "faces.jsonl", "--resume", status=1).err
        assert Path("faces.jsonl").read_bytes() == expected
    assert ": 0 were" in cli("detect", photos, "-o", "faces.jsonl", "--resume", "--min-face", 99, status=1).err


@pytest.mark.parametrize("numbers", [(1, 2, 3), (0, 1, 2)])
def test_shards_add_up_to_the_whole(photos, numbers):
    Path("in/1/bad.png").unlink()
    whole, expected = cli("crop", photos, "-o", "out").out, contents("out")
    Path("out").rename("whole")
    parts = [cli("crop", photos, "-o", "out", "--shard", f"{number}/3").out.splitlines() for number in numbers]
    assert sorted(line for part in parts for line in part) == sorted(whole.splitlines()) and contents("out") == expected
    assert min(map(len, parts)) >= 4
    assert cli("detect", "in/0/00.png", "--shard", "2/2").out == ""
    cli("detect", photos, "--shard", "3/2", status=2)


def test_a_finished_record_is_let_go(photos):
    items = Inputs([photos]).items()
    next(items).record["faces"] = faces = np.zeros(1)
    watched = weakref.ref(faces)
    del faces
    next(items), next(items)
    assert watched() is None


def test_lists_of_files(portrait):
    names = ["-a b.png", "d/{c}\n.png"]
    for name in names:
        save(f"in/{name}", portrait)
    listed = subprocess.run(["find", "in", "-print0"], capture_output=True, text=True, check=True).stdout
    assert sorted(record["name"] for record in cli("detect", stdin=listed).records) == names
    Path("list.txt").write_bytes(b"\xef\xbb\xbfin/-a b.png\r\n\r\nin/gone.png\r\n")
    found, missing = cli("detect", "list.txt", status=1).records
    assert len(found["faces"]) == 1 and "No such file" in missing["error"]


@pytest.fixture
def cluster(tmp_path):
    """A real scheduler and two workers on loopback, which start in another folder."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    dask, address, home = Path(sys.executable).with_name("dask"), f"tcp://127.0.0.1:{port}", tmp_path / "home"
    home.mkdir()
    common = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    with ExitStack() as stack:

        def start(*arguments):
            child = stack.enter_context(
                subprocess.Popen([dask, *arguments, *common], cwd=home, stderr=subprocess.DEVNULL)
            )
            stack.callback(child.kill)
            return child

        start("scheduler", "--port", str(port))
        workers = [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        from distributed import Client

        with Client(address, timeout=60) as client:
            client.wait_for_workers(2, 60)
            yield address, workers, client


def test_a_cluster_gives_the_same_and_survives_a_workers_death(photos, cluster, pair):
    address, workers, client = cluster
    make_clip("in/1/clip.mp4", [pair] * 2)
    commands = (
        ["crop", "--align", "shape", "-o", "out"],
        ["snake", "--init", "face", "--mask", "out"],
        ["matte", "-o", "out"],
    )
    for command, source in zip(commands, (photos, photos, "in/1"), strict=True):
        local, expected = cli(*command, source, status=1), contents("out")
        Path("out").rename(f"{command[0]}-local")
        remote = cli(*command, source, "--cluster", address, status=1)
        assert (remote.out, sorted(remote.err.splitlines())) == (local.out, sorted(local.err.splitlines()))
        assert contents("out") == expected
        Path("out").rename(f"{command[0]}-remote")
    assert all(client.run(lambda: "facetool.pipeline.cluster" in sys.modules).values())

    many = ["in/0"] * 25
    with subprocess.Popen(
        [FACETOOL, "align-aam", *many, "--cluster", address], stdout=subprocess.PIPE, text=True
    ) as child:
        first = child.stdout.readline()
        workers[0].kill()
        assert first + child.stdout.read() == cli("align-aam", *many).out
    assert child.returncode == 0 and len(client.nthreads()) == 1
