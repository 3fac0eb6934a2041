"""Prints the figures of several runs of `facetool eval` as CSV.

python table.py SCORE...
"""

import csv
import json
import sys
from pathlib import Path

rows = [{"run": path.stem} | json.loads(path.read_text()) for path in map(Path, sys.argv[1:])]
table = csv.DictWriter(sys.stdout, [key for key in rows[0] if key not in ("regions", "unit")], extrasaction="ignore")
table.writeheader()
table.writerows(rows)
