"""Meshes: reads Wavefront OBJ, and writes it or binary glTF with a colour for each vertex."""

import codecs
import json
import struct
from pathlib import Path

import numpy as np

from facetool.compute.backend import Array
from facetool.errors import InputError
from facetool.files import MOST_TEXT, atomic_write, check_length, reading

SUFFIXES = (".obj", ".glb")
_FLOAT, _UNSIGNED = 5126, 5125  # glTF's numbers for the types


def read_obj(path: Path) -> tuple[Array, Array]:
    """The vertices, and the faces cut into triangles."""
    check_length(path, MOST_TEXT)
    with reading():
        lines = path.read_bytes().removeprefix(codecs.BOM_UTF8).splitlines()
    try:
        vertices = np.array([line.split()[1:4] for line in lines if line.startswith(b"v ")], np.float32).reshape(-1, 3)
        faces = [
            [int(word.split(b"/")[0]) - 1 for word in line.split()[1:]] for line in lines if line.startswith(b"f ")
        ]
        triangles = [(face[0], *face[n : n + 2]) for face in faces for n in range(1, len(face) - 1)]
        return np.asarray_chkfinite(vertices), np.array(triangles, np.int32).reshape(-1, 3)
    except (ValueError, OverflowError) as error:
        raise InputError(f"it is not a whole OBJ file ({error})") from error


def write_mesh(path: Path, vertices: Array, triangles: Array, colours: Array) -> None:
    """From millimetres and sRGB. OBJ keeps those; glTF asks for metres and linear light."""
    colours = colours.clip(0, 1)
    with atomic_write(path) as file:
        if path.suffix.lower() == ".obj":
            np.savetxt(file, np.hstack([vertices, colours]), "v %.3f %.3f %.3f %.4f %.4f %.4f")
            np.savetxt(file, triangles + 1, "f %d %d %d")
        else:
            linear = np.where(colours > 0.04045, ((colours + 0.055) / 1.055) ** 2.4, colours / 12.92)
            file.write(_glb((vertices / 1000).astype("<f4"), linear.astype("<f4"), triangles.astype("<u4")))


def _glb(positions: Array, colours: Array, triangles: Array) -> bytes:
    arrays = positions, colours, triangles
    ends = np.cumsum([array.nbytes for array in arrays]).tolist()
    vector = {"componentType": _FLOAT, "count": len(positions), "type": "VEC3"}
    description = {
        "asset": {"version": "2.0", "generator": "facetool"},
        "scene": 0,
        "scenes": [{"nodes": [0]}],
        "nodes": [{"mesh": 0}],
        "meshes": [{"primitives": [{"attributes": {"POSITION": 0, "COLOR_0": 1}, "indices": 2, "material": 0}]}],
        "materials": [{"pbrMetallicRoughness": {"metallicFactor": 0}}],
        "buffers": [{"byteLength": ends[-1]}],
        "bufferViews": [
            {"buffer": 0, "byteOffset": end - array.nbytes, "byteLength": array.nbytes}
            for array, end in zip(arrays, ends, strict=True)
        ],
        "accessors": [
            {"bufferView": 0, **vector, "min": positions.min(axis=0).tolist(), "max": positions.max(axis=0).tolist()},
            {"bufferView": 1, **vector},
            {"bufferView": 2, "componentType": _UNSIGNED, "count": triangles.size, "type": "SCALAR"},
        ],
    }
    text = json.dumps(description).encode()
    chunks = (b"JSON", text + b" " * (-len(text) % 4)), (b"BIN\0", b"".join(array.tobytes() for array in arrays))
    body = b"".join(struct.pack("<I4s", len(data), kind) + data for kind, data in chunks)
    return struct.pack("<4sII", b"glTF", 2, 12 + len(body)) + body
