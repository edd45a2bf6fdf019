"""Loading kernels before their first call."""

from collections.abc import Iterable
from functools import partial

import torch

from ._hints import stand_in_for
from ._jobs import side_by_side
from ._kernels import find_target, is_loaded, load_image
from .bundle import find_image, note_use
from .spec import Spec


def precompile(specs: Iterable[Spec], device: torch.device | str, *, progress: bool = True) -> None:
    """Loads kernels on `device`. Those that no bundle and no cache has are compiled side by side."""
    place = torch.empty(0, device=device).device  # With its index, as a call sees it.
    target, wanted = find_target("device", place), set(specs)
    missing = sorted(
        spec for spec in {stand_in_for(place, each) for each in wanted} if not is_loaded(place, spec)
    )
    images = side_by_side({spec: partial(find_image, spec, target) for spec in missing}, progress)
    for spec in missing:
        load_image(place, spec, partial(images.__getitem__, spec))
    for spec in wanted:
        note_use(spec)
