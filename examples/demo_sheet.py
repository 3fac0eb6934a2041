"""Puts the demo's results on the sheet that the README shows.

python examples/demo_sheet.py demo docs/demo.jpg
"""

import sys
from pathlib import Path

import av
from PIL import Image, ImageDraw

SIDE, HEAD = 200, (125, 15, 325, 215)
demo, output = map(Path, sys.argv[1:])
with av.open(demo / "reenacted.mp4") as video:
    frames = [frame.to_image() for frame in video.decode(video=0)]
stills = {"detect": "faces", "align-aam": "landmarks", "snake": "contours", "matte": "cutouts", "track": "3d"}
tiles = [(name, Image.open(demo / folder / "collins.png").crop(HEAD)) for name, folder in stills.items()]
tiles += [("reenact (synthetic)", frames[number].crop(HEAD)) for number in (0, 12, 21, 30, 40)]
sheet = Image.new("RGB", (5 * SIDE, 2 * SIDE), "white")
for number, (name, tile) in enumerate(tiles):
    place = number % 5 * SIDE, number // 5 * SIDE
    sheet.paste(tile, place, tile.convert("RGBA"))
    ImageDraw.Draw(sheet).text((place[0] + 6, place[1] + 180), name, font_size=14, stroke_width=2, stroke_fill="black")
sheet.save(output, quality=88, comment="The second row is synthetic media.")
