"""A target made ready to be driven: one pass over its frames keeps what the new frames are made of."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from facetool.compute.backend import Array
from facetool.compute.threads import ordered_map
from facetool.reenact.synthesis import eyes, mouths
from facetool.reenact.synthesis.compositing import Compositor
from facetool.reenact.synthesis.donors import MOST_PIXELS, Blend, Donor
from facetool.reenact.synthesis.lips import Correction, parted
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
    def of(cls, target: Target, frames: Frames, regions: Iterable[str]) -> "Puppet":
        mask, clear = target.mask, target.clear
        examples = set(clear[np.linspace(0, len(clear) - 1, EXAMPLES).astype(int)].tolist())
        wanted = [
            (region, set(part.frames_to_keep(target).tolist()))
            for region, part in ((mask.around_mouth, mouths), (mask.around_eyes, eyes))
        ]

        def kept(frame: tuple[int, Callable[[], Array]]) -> tuple[View, list[Donor | None]]:
            index, pixels, look = frame[0], frame[1](), target.looks[frame[0]]
            points = target.projected(index, shape := mask.shape(look))
            view = view_of(target, index, target.patch(pixels, points, 2), points)
            inside = ((points[:, :2] > 0) & (points[:, :2] < pixels.shape[1::-1])).all(axis=1)
            seen = shape, points, view.colours, np.where(inside, target.facing(index), -1)
            return view, [
                Donor(index, look, target.patch(pixels, points[region.near], 2, MOST_PIXELS / len(chosen)), *seen)
                if index in chosen
                else None
                for region, chosen in wanted
            ]

        views, donors = zip(
            *ordered_map(kept, frames(sorted(examples.union(*(own for _, own in wanted))))), strict=True
        )
        survey = Survey.of(target, [view for view in views if view.index in examples])
        hidden = np.array(list(ordered_map(survey.hidden, views)))
        of_mouth, of_eyes = (
            _unhidden(own, hidden @ region.opacity / region.opacity.sum())
            for own, (region, _) in zip(zip(*donors, strict=True), wanted, strict=True)
        )
        of_mouth = parted(target, of_mouth)
        colours = np.median([view.colours for view in survey.examples], axis=0)
        skin = mask.around_mouth.light(colours)[mask.mouth.upper].mean(axis=0)
        scale = float(np.median([target.pixels_per_mm(index) for index in examples]))
        return cls(
            Compositor(
                target,
                survey,
                Teeth.of(skin, colours[mask.lower_lip].mean(axis=0), scale, target.xp),
                shows_teeth(target.mask.mouth, of_mouth),
            ),
            mouths.Mouths.of(target, of_mouth),
            Correction(target, of_mouth),
            eyes.Eyes(target, of_eyes),
            sum((mask.regions[name] for name in set(regions)), np.zeros(len(mask.chart))),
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


def _unhidden(donors: Sequence[Donor | None], covers: Array) -> list[Donor]:
    least = min(cover for donor, cover in zip(donors, covers, strict=True) if donor)
    return [donor for donor, cover in zip(donors, covers, strict=True) if donor and cover <= least + 0.02]
