"""Warm times on the GPU, with no decoding. It needs no data and no PyAV, and compares with PyTorch if that is there.

python benchmarks/gpu.py [BACKEND]
"""

import importlib.util
import sys
import tempfile
from pathlib import Path

import cv2
import numpy as np
import skimage.data
from common import row, side_by_side, table
from PIL import Image

import facetool
from facetool.detect.cascade import propose, refine
from facetool.detect.pyramid import Pyramid
from facetool.matte import UNKNOWN
from facetool.models import registry
from facetool.pipeline.alignment import Aligner
from facetool.pipeline.detection import Detector
from facetool.pipeline.matting import Matter
from facetool.pipeline.starts import on_faces
from facetool.reenact.capture import capture
from facetool.reenact.scene import Sighting

BACKEND = sys.argv[1] if len(sys.argv) > 1 else "gpu"
DETECTOR, PORTRAIT = Detector(backend=BACKEND), skimage.data.astronaut()[:288]


def sized(width, height):
    return cv2.resize(PORTRAIT, (width, height), interpolation=cv2.INTER_CUBIC)


def seconds(run, repeats=7):
    """Each run ends by bringing its result to the host, which waits for the GPU."""
    return side_by_side(run, repeats=repeats)[0]


def in_pytorch(image):
    """The nets alone, on a pyramid and on as many crops: no suppression, and no cropping."""
    import torch
    from torch.nn import functional

    device, model, nets, settings = (
        "cuda" if BACKEND == "gpu" else "cpu",
        DETECTOR.loaded.model,
        DETECTOR.nets(),
        DETECTOR.settings,
    )
    proposed = propose([nets.load(image)], nets, settings)
    counts = len(proposed[0]), len(refine([nets.load(image)], proposed, nets, settings)[0])
    levels = Pyramid.of(*image.shape[1::-1], settings.min_face, settings.factor).sizes[:, ::-1].tolist()

    def net(network):
        layers = [
            (
                *(
                    torch.tensor(np.array(part), device=device)
                    for part in (one.weights.transpose(3, 2, 0, 1), one.bias, one.slope)
                ),
                one.pool,
            )
            for one in network
        ]

        def forward(values):
            for weights, bias, slope, pool in layers:
                values = functional.prelu(functional.conv2d(values, weights, bias), slope)
                values = functional.max_pool2d(values, pool, 2, ceil_mode=True) if pool else values
            return values

        return forward

    pnet, rnet, onet = map(net, (model.pnet, model.rnet, model.onet))

    @torch.inference_mode()
    def run():
        pixels = (torch.from_numpy(image).to(device).permute(2, 0, 1)[None] - 127.5) / 128
        outputs = [pnet(functional.interpolate(pixels, size, mode="area")) for size in levels]
        outputs += [
            own(torch.zeros(n, 3, side, side, device=device))
            for own, n, side in zip((rnet, onet), counts, (24, 48), strict=True)
        ]
        return sum(output.sum() for output in outputs).item()

    return run


def detect():
    image = sized(1920, 1080)
    ours = seconds(lambda: DETECTOR.find(image))
    row("detect, 1080p", f"{1000 * ours:.1f} ms", "2 ms")
    row("detect, 1080p, 16 at once", f"{1000 * seconds(lambda: DETECTOR.find(*[image] * 16), 3) / 16:.1f} ms each", "")
    if importlib.util.find_spec("torch"):
        row("detect, beside the nets in PyTorch", f"{seconds(in_pytorch(image)) / ours:.1f}×", "2×")


def matte():
    image, matter = sized(4608, 2592), Matter(detector=DETECTOR)
    trimap = matter.portrait(image, DETECTOR.find(image)[0].boxes[:1]).trimap
    time = seconds(lambda: float(matter.alpha(image, trimap)[0].sum()), 1)
    row(f"matte, 12 MP, {np.mean(trimap == UNKNOWN):.0%} unknown", f"{1000 * time:.0f} ms", "150 ms")


def align(count=4096):
    aligner, (faces,) = Aligner(detector=DETECTOR), DETECTOR.find(PORTRAIT)
    starts = on_faces(aligner.loaded.model, faces.boxes[:1], faces.keypoints[:1]).repeat(count, axis=0)
    images = [DETECTOR.xp.asarray(PORTRAIT)] * count
    row(
        "align-aam, in batch",
        f"{count / seconds(lambda: aligner.fit(images, starts, 'regressed'), 1):,.0f} faces a second",
        "20,000",
    )


def reenact(count=200):
    image, aligner, model = sized(1280, 720), Aligner(detector=DETECTOR), registry.load("face").model
    points, times = facetool.align_landmarks(image, backend=BACKEND).points[0].astype(float), np.arange(count) / 25

    def track():
        for _ in range(count):
            aligner.fit([DETECTOR.xp.asarray(image)], (points @ (1, 1j))[None].astype(np.complex64), "previous")
        capture(
            model, lambda _: Sighting.of(image, points, 1), np.tile(points, (count, 1, 1)), np.ones(count), times,
            np.zeros(count), (1280, 720), None, xp=DETECTOR.xp,
        )  # fmt: skip

    with tempfile.TemporaryDirectory() as folder:
        Image.fromarray(image).save(path := Path(folder) / "a.png")
        target, weights = facetool.track_face(path, backend=BACKEND), {"jawOpen": 0.4 * np.sin(8 * times) ** 2}
        drawing = seconds(lambda: sum(1 for _ in facetool.reenact_frames(weights, target, backend=BACKEND)), 1)
    row("track and reenact, a still at 720p", f"{count / (seconds(track, 1) + drawing):.0f} frames a second", "300")


if __name__ == "__main__":
    table(f"On the {BACKEND}", "Measured", "Goal on an H100")
    for part in detect, matte, align, reenact:
        part()
