"""The scene: whole photos, and the views that were invented to complete them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import overload

from torch import Tensor

from ..cameras.binding import bind, lens_for
from ..cameras.framing import Framing
from ..cameras.geometry import Size, focal_of
from ..cameras.path import CameraPath
from ..depth.disparity import typical
from ..errors import DollyLoopError
from .layer import Layer, prepare
from .solids import Sides, carved, seen_through, sides_of
from .view import View

MOST_INVENTED = 48  # views that a scene keeps, photos aside


@dataclass(frozen=True, eq=False)
class Scene(Sequence[View]):
    """A sequence of views in one world. It prepares each for rendering once, and hands that on as it grows."""

    views: tuple[View, ...] = ()
    unit: float = 1.0
    """The subject's depth from the first photo, to which all disparity is referred."""
    framing: Framing | None = None
    """The first photo's subject and lens, and the video's size: what a move that meets this scene is bound to."""
    subject: Tensor | None = None
    """(3,) in the world."""
    is_clip: bool = False
    """The views are a video's frames, each shown only from the camera of the same number."""
    _layers: dict[tuple[View, Size], list[Layer]] = field(default_factory=dict, init=False, repr=False)
    _whole_sides: dict[View, Sides] = field(default_factory=dict, init=False, repr=False)
    _empty: dict[tuple[View, View], Tensor] = field(default_factory=dict, init=False, repr=False)
    _sides: dict[View, Sides] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def of(cls, views: Sequence[View]) -> "Scene":
        """Any views as a scene, framed like the first of them. There must be one."""
        if not views:
            raise DollyLoopError(
                "The scene has no view yet, as in a loop's first chunk; pass it through Add View first."
            )
        if isinstance(views, Scene):
            return views
        first = views[0]
        framing = Framing(first.size, first.size, lens=first.intrinsics)
        return cls(tuple(views), 1 / typical(first.disparity), framing)

    def __len__(self) -> int:
        return len(self.views)

    def __iter__(self) -> Iterator[View]:
        return iter(self.views)

    @overload
    def __getitem__(self, index: int) -> View: ...
    @overload
    def __getitem__(self, index: slice) -> tuple[View, ...]: ...
    def __getitem__(self, index: int | slice) -> View | tuple[View, ...]:
        return self.views[index]

    @property
    def next_generation(self) -> int:
        return 1 + max(view.generation for view in self)

    def bound(self, path: CameraPath, size: Size | None = None) -> CameraPath:
        """Final cameras for this scene. A path that was not framed for a photo takes the scene's lens and subject, and
        frames of `size` or else of the scene's."""
        framing, own = Scene.of(self).framing, path.framing
        assert framing is not None
        if own is None:
            subject = path.subject_position if self.subject is None else self.subject
            return bind(path, replace(framing, size=size or framing.size), subject)
        if own.lens is None and framing.lens is not None:  # the depth may have brought the lens since
            own = replace(own, lens=lens_for(focal_of(framing.lens), own.photo))
        if (own.photo, own.subject) != (framing.photo, framing.subject):
            return bind(path, own)
        return bind(path, replace(own, inside=False, inset=framing.inset) if own.inside else own, self.subject)

    def framed_for(self, size: Size) -> "Scene":
        """The scene for a video of this size."""
        assert self.framing is not None
        return replace(self, framing=replace(self.framing, size=size))

    def at(self, frame: int) -> "Scene":
        """What there is to see at one frame of the video."""
        return replace(self, views=(self.views[frame],), is_clip=False) if self.is_clip else self

    def with_view(self, view: View) -> "Scene":
        """The scene with one more view. Past `MOST_INVENTED`, the invented view that adds least is forgotten."""
        views = [*self.views, view]
        invented = [each for each in views if each.generation]
        if len(invented) > MOST_INVENTED:
            views.remove(min(invented[:-2], key=lambda each: 1 if each.mask is None else each.mask.float().mean()))
        grown = replace(self, views=tuple(views))
        grown._layers.update({(each, size): layer for (each, size), layer in self._layers.items() if each in views})
        grown._whole_sides.update({each: sides for each, sides in self._whole_sides.items() if each in views})
        grown._empty.update({pair: empty for pair, empty in self._empty.items() if {*pair} <= {*views}})
        return grown

    def layers(self, view: View, size: Size) -> list[Layer]:
        """One of the views, prepared at `size`."""
        if (view, size) not in self._layers:
            self._layers[view, size] = prepare(view.resized(size), self.unit)
        return self._layers[view, size]

    def sides(self, view: View) -> Sides:
        """The unseen sides of the things in one of the views, less what the others show to be empty."""
        if view not in self._sides:
            self._whole_sides.update(
                {each: sides_of(each, self.unit) for each in self if each not in self._whole_sides}
            )
            others = [each for each in self if each is not view]
            for other in others:
                if (view, other) not in self._empty:
                    self._empty[view, other] = seen_through(self._whole_sides[view], self._whole_sides[other])
            self._sides[view] = carved(self._whole_sides[view], [self._empty[view, other] for other in others])
        return self._sides[view]
