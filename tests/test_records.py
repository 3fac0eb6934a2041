"""Record files, export and eval."""

import csv
import json
import zipfile
from pathlib import Path

import numpy as np
import pytest
from conftest import cli, lines
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from facetool.io.records import read_records

POINTS = [[1.5, 2], [3, 4], [5, 6], [7, 8], [9, 10]]
RECORDS = [
    {"schema": "facetool/1", "source": "é/a.jpg", "name": "a.jpg", "mine": {"x": [1]},
     "faces": [{"box": [1, 2, 30.25, 40], "score": 0.9, "keypoints": POINTS, "note": "x"}, {"box": [-5, 0, 5, 9]}]},
    {"schema": "facetool/1", "source": "=clip.mp4", "name": "=clip.mp4", "frame": 3, "time": 0.12, "faces": []},
]  # fmt: skip


@pytest.mark.parametrize("suffix", ["jsonl", "json", "npz"])
def test_every_format_reads_back(suffix):
    cli("export", "-o", f"x.{suffix}", stdin=lines(*RECORDS))
    assert cli("export", f"x.{suffix}", "--format", "jsonl").records == RECORDS
    if suffix == "json":
        assert json.loads(Path("x.json").read_text("utf-8")) == RECORDS
    if suffix == "npz":
        with np.load("x.npz", allow_pickle=False) as arrays:
            assert (arrays["kind"], arrays["offsets"].tolist(), arrays["boxes"].shape) == ("records", [0, 2, 2], (2, 4))


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + lines(*RECORDS).replace("\n", "\r\n\r\n"),
        "".join(json.dumps(r, indent=2) + "\n" for r in RECORDS),
        json.dumps(RECORDS, indent=4),
    ],
    ids=["windows", "jq", "array"],
)
def test_records_as_editors_save_them(text):
    Path("x.jsonl").write_bytes(text.encode())
    assert list(read_records(Path("x.jsonl"))) == RECORDS


@pytest.mark.parametrize(
    "bad",
    ['{"source": "a', "7", '{"faces": []}', '{"source": "a", "faces": [{"box": [1, 2, 3]}]}',
     '{"source": "a", "time": NaN}', '{"source": "a", "schema": "facetool/2"}', "[" * 9000 + "]" * 9000,
     '{"source": "a", "mine": ' + "[" * 64 + "]" * 64 + "}"],
    ids=lambda text: text[:30],
)  # fmt: skip
def test_a_malformed_record_is_named_by_its_line(bad):
    run = cli("export", "--format", "jsonl", stdin=lines(RECORDS[0]) + bad + "\n" + lines(RECORDS[1]), status=1)
    assert "standard input: line 2: " in run.err
    assert run.records[::2] == RECORDS


JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: st.lists(inner, max_size=5),
    max_leaves=12,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.dictionaries(st.sampled_from(["source", "name", "frame", "width", "error"]), JSON),
    st.dictionaries(st.sampled_from(["box", "score", "keypoints"]), JSON),
)
def test_any_json_gives_a_usable_record(fields, face):
    Path("x.jsonl").write_text(lines({"source": "a", "faces": [face]} | fields))
    (record,) = read_records(Path("x.jsonl"))
    assert "error" in record or np.isfinite(np.reshape(record["faces"][0]["box"], 4)).all()
    assert isinstance(record["name"], str)


def test_an_npz_that_claims_a_huge_array_or_holds_a_pickle_is_refused():
    np.savez("pickle.npz", kind="records", version=1, records=np.array([{}], object))
    np.savez("huge.npz", kind="records", version=1)
    with zipfile.ZipFile("huge.npz", "a") as archive, archive.open("boxes.npy", "w") as member:
        np.lib.format.write_array_header_1_0(member, {"descr": "<f8", "fortran_order": False, "shape": (10**12, 4)})
    assert [record["error"][:20] for record in cli("detect", "pickle.npz", "huge.npz", status=1).records] == [
        "it is not an NPZ fil"
    ] * 2


def test_records_do_not_replace_another_kind_of_npz():
    np.savez("a.npz", kind="track", version=1)
    assert "holds track" in cli("export", "-o", "a.npz", stdin=lines(*RECORDS), status=2).err
    assert np.load("a.npz")["kind"] == "track"


def test_the_table_has_a_row_for_each_face_and_keeps_names_as_text():
    first, second, third = csv.DictReader(cli("export", stdin=lines(*RECORDS)).out.splitlines())
    assert (first["source"], first["face"], first["x1"], first["left_eye_x"]) == ("é/a.jpg", "1", "30.25", "1.5")
    assert (second["face"], second["x0"], second["score"]) == ("2", "-5", "")
    assert (third["source"], third["frame"], third["face"]) == ("'=clip.mp4", "3", "")


def box(x, **fields):
    return {"box": [x, 0, x + 10, 10], **fields}


def test_average_precision_by_hand():
    Path("truth.json").write_text(
        json.dumps({"e/a.jpg": [box(0, easy=True), box(20, easy=False)], "e/b.jpg": [box(0, easy=True)]})
    )
    found = {
        "source": "photos/e/a.jpg",
        "faces": [box(0, score=0.9), box(1, score=0.8), box(20, score=0.7), box(90, score=0.6)],
    }
    run = cli("eval", "--truth", "truth.json", stdin=lines(found))
    # Right, a duplicate, right, wrong; and b.jpg is missed.
    assert run.records[0]["ap"] == pytest.approx({"all": (1 + 2 / 3) / 3, "easy": 1 / 2}, abs=1e-6)
    assert "count as missed" in run.err


def test_wider_lists():
    Path("truth.txt").write_bytes(
        b"a.jpg\r\n2\r\n0 0 10 10 0 0 0 0 0 0 \r\n50 0 9 9 0 0 0 1 0 0\r\nb.jpg\r\n0\r\n0 0 0 0 0 0 0 0 0 0\r\n"
    )
    found = lines({"source": "a.jpg", "faces": [box(0), box(50)]}, {"source": "b.jpg", "faces": []})
    (figures,) = cli("eval", "--truth", "truth.txt", stdin=found).records
    assert (figures["ap"], figures["faces"], figures["precision"]) == ({"all": 1}, {"all": 1}, {"all": 1})
    assert (
        "no record names"
        in cli("eval", "--truth", "truth.txt", stdin=lines({"source": "c.jpg", "faces": []}), status=1).err
    )
