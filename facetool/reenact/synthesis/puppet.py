"""A target made ready to be driven: one pass over its frames keeps what the new frames are made of."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from facetool.compute.backend import Array
from facetool.compute.threads import ordered_map
from facetool.reenact.synthesis import eyes, mouths
from facetool.reenact.synthesis.compositing import Compositor
from facetool.reenact.synthesis.donors import MOST_PIXELS, Blend, Donor
from facetool.reenact.synthesis.lips import Correction, parted
from facetool.reenact.synthesis.mask import Region
from facetool.reenact.synthesis.openings import shows_teeth
from facetool.reenact.synthesis.survey import EXAMPLES, Survey, View, view_of
from facetool.reenact.synthesis.target import Target
from facetool.reenact.synthesis.teeth import Teeth

Frames = Callable[[list[int]], Iterable[tuple[int, Callable[[], Array]]]]
"""For indices of the track in rising order, each with what gives its frame's pixels on any thread."""


@dataclass(frozen=True, eq=False)
class Cue:
    """What one frame is to show."""

    index: int
    look: Array
    presence: float  # 0 leaves the frame as it is
    mouths: Array  # the weight of each retrieved frame
    eyes: Blend = ()


@dataclass(frozen=True, eq=False)
class Puppet:
    compositor: Compositor
    mouths: mouths.Mouths
    correction: Correction
    eyes: eyes.Eyes
    shares: Array  # how far each vertex is driven

    @classmethod
    def of(cls, target: Target, frames: Frames, regions: Sequence[str]) -> "Puppet":
        mask, (survey, of_mouth, of_eyes) = target.mask, _studied(target, frames)
        of_mouth, colours = parted(target, of_mouth), np.median([view.colours for view in survey.examples], axis=0)
        skin = mask.around_mouth.light(colours)[mask.mouth.upper].mean(axis=0)
        scale = float(np.median([target.pixels_per_mm(view.index) for view in survey.examples]))
        teeth = Teeth.of(skin, colours[mask.lower_lip].mean(axis=0), scale, target.xp)
        if (has_teeth := shows_teeth(mask.mouth, of_mouth)) == (False, True):  # then any frame's teeth are lower ones
            of_mouth = [replace(donor, bite=min(donor.bite, 0.3)) for donor in of_mouth]
        return cls(
            Compositor(target, survey, teeth, has_teeth),
            mouths.Mouths.of(target, of_mouth),
            Correction(target, of_mouth),
            eyes.Eyes(target, of_eyes),
            np.sum([share for name, share in mask.regions.items() if name in regions], axis=0),
        )

    @property
    def target(self) -> Target:
        return self.compositor.target

    def cue(self, index: int, look: Array, presence: float, last: Cue | None) -> Cue:
        """Frames are cued in order, because each mouth follows on from the last."""
        look = self.correction(look + self.target.misfit(index))
        (wanted,) = mouths.descriptors(self.target, look[None], np.array([index]))
        mouth = self.mouths.retrieve(wanted, last.mouths if last else None)
        return Cue(index, look, presence, mouth, self.eyes.blend(index, look, last.eyes if last else ()))

    def render(self, pixels: Array, cue: Cue) -> Array:
        shares, mouth = cue.presence * self.shares, self.mouths.blend(cue.mouths)
        return self.compositor.render(pixels, cue.index, cue.look, shares, mouth, cue.eyes)


def _studied(target: Target, frames: Frames) -> tuple[Survey, list[Donor], list[Donor]]:
    """What the face usually looks like, and the donors of mouths and of eyes that nothing hides."""
    mask, clear = target.mask, target.clear
    examples = set(clear[np.linspace(0, len(clear) - 1, min(len(clear) // 8 + 4, EXAMPLES)).astype(int)].tolist())
    regions, chosen = (
        (mask.around_mouth, mask.around_eyes),
        [set(one.frames_to_keep(target).tolist()) for one in (mouths, eyes)],
    )

    def kept(frame: tuple[int, Callable[[], Array]]) -> tuple[View, list[Donor | None]]:
        index, pixels, look = frame[0], frame[1](), target.looks[frame[0]]
        points = target.projected(index, shape := mask.shape(look))
        view = view_of(target, index, target.patch(pixels, points, 2), points)
        inside = ((points[:, :2] > 0) & (points[:, :2] < pixels.shape[1::-1])).all(axis=1)
        facing = np.where(inside, target.facing(index), -1)

        def donor(region: Region, count: int) -> Donor:
            patch = target.patch(pixels, points[region.near], 2, MOST_PIXELS / count)
            return Donor(index, look, patch, shape, points, view.colours, facing)

        return view, [
            donor(region, len(own)) if index in own else None for region, own in zip(regions, chosen, strict=True)
        ]

    found = list(ordered_map(kept, frames(sorted(examples.union(*chosen)))))
    survey = Survey.of(target, [view for view, _ in found if view.index in examples])
    hidden = np.array(list(ordered_map(survey.hidden, (view for view, _ in found))))

    def unhidden(part: int) -> list[Donor]:
        covers = hidden @ regions[part].opacity / regions[part].opacity.sum()
        offered = [(donor, cover) for (_, own), cover in zip(found, covers, strict=True) if (donor := own[part])]
        least = min(cover for _, cover in offered)
        return [donor for donor, cover in offered if cover <= least + 0.02]

    return survey, unhidden(0), unhidden(1)
