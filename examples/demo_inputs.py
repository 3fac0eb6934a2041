"""Writes the demo's inputs: two public-domain photos from scikit-image and Matplotlib, and a table of expressions.

python examples/demo_inputs.py FOLDER
"""

import sys
from pathlib import Path

import skimage.data
from matplotlib import cbook
from PIL import Image

TALK = """\
time,jawOpen,mouthPucker,mouthSmileLeft,mouthSmileRight,browInnerUp,eyeBlinkLeft,eyeBlinkRight
0.0,0,0,0,0,0,0,0
0.3,0,0,0,0,0,0,0
0.48,0.35,0,0,0,0.3,0,0
0.64,0,0.1,0,0,0.3,0,0
0.84,0.22,0.6,0,0,0.6,0,0
1.0,0,0.2,0,0,0.2,0,0
1.2,0.4,0,0,0,0,0,0
1.48,0,0,0,0,0,0,0
1.6,0,0,0.1,0.1,0,1,1
1.8,0.1,0,0.5,0.5,0,0,0
2.4,0,0,0.3,0.3,0,0,0
"""

folder = Path(sys.argv[1])
(folder / "photos").mkdir(parents=True, exist_ok=True)
Image.fromarray(skimage.data.astronaut()).save(folder / "photos/collins.png")  # Eileen Collins, by NASA
Image.open(cbook.get_sample_data("grace_hopper.jpg")).save(folder / "photos/hopper.png")  # by the US Navy
(folder / "talk.csv").write_text(TALK)
