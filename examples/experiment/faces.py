"""Writes synthetic faces: NASA's portrait of Eileen Collins, with random expressions and turns.

python faces.py FOLDER SEED COUNT
"""

import sys
from pathlib import Path

import numpy as np
import skimage.data
from PIL import Image
from PIL.PngImagePlugin import PngInfo

import facetool

UNITS = "jawOpen", "mouthPucker", "browInnerUp", "mouthLeft", "mouthRight"
folder, random, count = Path(sys.argv[1]), np.random.default_rng(int(sys.argv[2])), int(sys.argv[3])
folder.mkdir(parents=True)
Image.fromarray(skimage.data.astronaut()[:256, 96:352]).save(portrait := folder / "portrait.png")
(text := PngInfo()).add_text("Comment", "synthetic media")
weights = {unit: random.uniform(0, 0.6, count) for unit in UNITS}
for number, (_, pixels) in enumerate(facetool.reenact_frames(weights, portrait)):
    turned = Image.fromarray(pixels).rotate(random.normal(0, 8), Image.Resampling.BICUBIC)
    turned.resize(random.integers(220, 280, 2).tolist()).save(folder / f"{number:03d}.png", pnginfo=text)
portrait.unlink()
