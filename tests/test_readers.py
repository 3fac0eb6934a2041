"""Properties of the readers: what editors do to a file changes nothing, and no file gives anything but a message."""

import json
import shutil
import subprocess
from contextlib import suppress
from pathlib import Path

import jsonschema
import numpy as np
import pytest
from conftest import cli, lines, save
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from test_records import JSON, RECORDS

from facetool.errors import InputError
from facetool.io.labels import read_labels
from facetool.io.landmarks import read_dlib_xml, read_points
from facetool.io.mesh import read_obj
from facetool.io.npz import read_npz, write_npz
from facetool.io.records import read_records
from facetool.io.schema import JSON_SCHEMA, check_record
from facetool.io.weights import read_weights

in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
POINTS = st.lists(st.tuples(*[st.integers(-4000, 40000).map(lambda n: n / 8)] * 2), min_size=3, max_size=6)


def table_of_weights(path):
    rows = read_weights(path.read_text("utf-8-sig", "replace").splitlines(keepends=True), ["jawOpen", "tongueOut"])
    return [row.weights for row in rows]


def rows(form, points):
    return "".join(form.format(x, y, n=n) for n, (x, y) in enumerate(points))


FORMATS = {
    "a.pts": (
        lambda p: f"version: 1\nn_points: {len(p)}\n{{\n" + rows("{} {}\n", p) + "}\n",
        lambda f: read_points(f) + 1,
    ),
    "a.asf": (
        lambda p: f"# a\n{len(p)}\n" + rows("0 4 {} {} {n} 0 1\n", p) + "a.bmp\n",
        lambda f: read_points(f, (1, 1)),
    ),
    "a.csv": (lambda p: "x,y\n" + rows("{},{}\n", p), read_points),
    "b.csv": (lambda p: "x;y\n" + rows("{};{}\n", p).replace(".", ","), read_points),
    "a.json": (lambda p: json.dumps(p, indent=1), read_points),
    "a.xml": (
        lambda p: (
            "<dataset>\n<image file='a.jpg'><box>\n"
            + rows("<part name='{n}' x='{}' y='{}'/>\n", p)
            + "</box></image></dataset>"
        ),
        lambda f: [point for _, shape in read_dlib_xml(f) for point in shape],
    ),
    "c.csv": (lambda p: "jawOpen,tongueOut\n" + rows("{},{}\n", p), table_of_weights),
    "a.txt": (
        lambda p: f"a.jpg\n{len(p)}\n" + rows("{} {} 5 5\n", p),
        lambda f: [face["box"][:2] for record in read_labels(f) for face in record["faces"]],
    ),
    "a.jsonl": (
        lambda p: rows('{{"source": "a", "faces": [{{"box": [{}, {}, 6000, 6000]}}]}}\n', p),
        lambda f: [face["box"][:2] for record in read_records(f) for face in record.get("faces", ())],
    ),
    "a.obj": (lambda p: rows("v {} {} 0\n", p) + "f 1 2 3\n", lambda f: read_obj(f)[0][:, :2]),
}


@pytest.mark.parametrize("name", FORMATS)
@in_one_folder
@given(
    points=POINTS, mark=st.booleans(), ending=st.sampled_from(["\n", "\r\n", "\n\n", " \r\n\r\n"]), last=st.booleans()
)
def test_as_editors_save_it(name, points, mark, ending, last):
    write, read = FORMATS[name]
    text = write(points).replace("\n", ending)
    Path(name).write_bytes(("\ufeff" * mark + (text if last else text.rstrip())).encode())
    np.testing.assert_allclose(read(Path(name)), points)


def damaged(data, cuts):
    for place, length, insert in cuts:
        place %= len(data) + 1
        data = data[:place] + insert + data[place + length :]
    return data


WORDS = st.sampled_from([b"-", b"e999", b"nan", b"\n", b",", b'"', b"[", b"\0", b"\xff", b"9" * 30])
CUTS = st.lists(
    st.tuples(st.integers(0, 900), st.integers(0, 9), WORDS | st.binary(max_size=3)), min_size=1, max_size=3
)


@pytest.mark.parametrize("name", FORMATS)
@in_one_folder
@given(points=POINTS, cuts=CUTS)
def test_a_damaged_file_gives_finite_numbers_or_a_message(name, points, cuts):
    write, read = FORMATS[name]
    Path(name).write_bytes(damaged(write(points).encode(), cuts))
    with suppress(InputError):
        assert all(row is None or np.isfinite(row).all() for row in read(Path(name)))


@in_one_folder
@given(CUTS)
def test_a_damaged_npz_gives_its_arrays_or_a_message(cuts):
    write_npz(Path("a.npz"), "alpha", 1, {"alpha": np.eye(2)})
    Path("a.npz").write_bytes(damaged(Path("a.npz").read_bytes(), cuts))
    with suppress(InputError):
        assert all(np.array_equal(array, np.eye(2)) for array in read_npz(Path("a.npz"), "alpha", 1).values())


SCHEMA = json.loads(JSON_SCHEMA.read_bytes())


@given(st.sampled_from(["record", "face"]), st.data())
def test_what_the_schema_allows_is_read(part, data):
    fields = SCHEMA["properties"] if part == "record" else SCHEMA["$defs"]["face"]["properties"].keys() - {"box"}
    change = {data.draw(st.sampled_from(sorted(fields))): data.draw(JSON.filter(lambda v: "NaN" not in json.dumps(v)))}
    record = {"source": "a"} | (change if part == "record" else {"faces": [{"box": [0, 0, 1, 1]} | change]})
    if jsonschema.Draft202012Validator(SCHEMA).is_valid(record) and "\\u0000" not in json.dumps(record):
        check_record(record)


@pytest.mark.skipif(not shutil.which("jq"), reason="jq is not installed")
@pytest.mark.parametrize("options", [["."], ["-cS", "."], ["--tab", "."], ["-s", "."], ["-ac", "."]])
def test_records_through_jq(options):
    edited = subprocess.run(["jq", *options], input=lines(*RECORDS), capture_output=True, text=True, check=True).stdout
    assert cli("export", "--format", "jsonl", stdin=edited).records == RECORDS


def test_a_name_never_reaches_an_svg(portrait):
    save("in/<script>&.png", portrait)
    cli("snake", "in", "--init", "circle:145,120,60", "--svg", "out")
    assert "script" not in Path("out/<script>&.svg").read_text()


def test_too_large_an_xml_file_is_refused_at_once():
    with Path("a.xml").open("wb") as file:
        file.truncate(300 << 20)
    assert "over the limit" in cli("eval", "--truth", "a.xml", stdin=lines(*RECORDS), status=1).err
