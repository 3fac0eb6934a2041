"""The choices in a reenactment. The command line reads this module, so it imports nothing heavy."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from facetool.errors import UsageError

REGIONS = "mouth", "eyes", "brows"
SOUNDS = "source", "target", "none"


@dataclass(frozen=True)
class Settings:
    strength: float = 1.0  # 0 holds the target's neutral face, and above 1 overdoes the source
    regions: str | Sequence[str] = REGIONS  # a text parts them by commas
    sound: str = "source"
    side_by_side: bool = False
    duration: float = math.inf  # seconds

    @property
    def chosen_regions(self) -> list[str]:
        return [name.strip() for name in (self.regions.split(",") if isinstance(self.regions, str) else self.regions)]

    def __post_init__(self) -> None:
        if not 0 <= self.strength <= 2:
            raise UsageError(f"--strength runs from 0 to 2, not {self.strength}")
        if not self.regions or not set(self.chosen_regions) <= set(REGIONS):
            raise UsageError(f"--regions names some of {', '.join(REGIONS)}, not {self.regions}")
        if self.sound not in SOUNDS:
            raise UsageError(f"--sound is one of {', '.join(SOUNDS)}, not {self.sound!r}")
        if not self.duration >= 0.001:
            raise UsageError("--duration must be above 0")
