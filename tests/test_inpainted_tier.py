"""The inpainted tier and the clean plate, in the library, the command and ComfyUI."""

import math

import pytest
import torch
from PIL import Image

from dollyloop.cli import main
from dollyloop.core import Depth, DollyLoopError, add_view, fill_scene, parse_moves, read_video, start_scene, warp
from dollyloop.core.fill.grow import Growing, unknown_shares
from dollyloop.core.fill.inpainting import INPAINTED, fitted_in
from dollyloop.core.metrics import sharpness
from support.comfy import ComfyError, node
from support.motion import COFFEE, assert_shows
from support.nodes import edit, key_of, ours, path_node, tiny_template
from support.raycast import Room, psnr
from support.stand_ins import flicker, inpainted_room, random_fill

SIZE = (96, 128)
ROOM = Room()


def room_scene(text, frames, size=SIZE):
    path = parse_moves(text, frames).fitted(size)
    photo = ROOM.view(path, size)
    return start_scene(photo.image, Depth(photo.depth, measured=True), path)


@pytest.mark.parametrize(("text", "most"), [("hold", 0), ("orbit left 12", 1), ("orbit left 30, orbit right 30", 4)])
def test_a_few_views_cover_the_whole_path(text, most):
    scene, path = room_scene(text, 13)
    grown, views = inpainted_room(ROOM, scene, path)
    assert min(most, 1) <= views <= most and unknown_shares(grown, path).max() < 0.03
    assert psnr(warp(grown, path).image, ROOM.render(path, SIZE)[0]) > 30


def test_what_an_inpainter_makes_up_does_not_flicker():
    scene, path = room_scene("orbit left 25", 9)
    plain, depths = warp(scene, path), ROOM.render(path, SIZE)[1]
    once = warp(inpainted_room(ROOM, scene, path, random_fill)[0], path).image
    each = torch.stack([random_fill(*frame, seed) for seed, frame in enumerate(zip(plain.image, ~plain.visible))])
    assert flicker(once, path, depths, ~plain.visible) < flicker(each, path, depths, ~plain.visible) / 5


def test_a_large_frame_is_inpainted_small_and_keeps_the_photos_detail():
    size = (250, 333)
    scene, path = room_scene("truck right 0.1", 2, size)
    growing = Growing.begin(scene, path, INPAINTED._replace(most_pixels=100**2), 0)
    gap = growing.gap
    assert gap.holes.shape == (96, 128) and math.prod(size) > 8 * 100**2
    truth = ROOM.view(gap.camera, gap.holes.shape)
    video, frames = warp(growing.filled(truth.image, truth.depth).scene, path), ROOM.render(path, size)[0]
    assert video.visible.float().mean() > 0.995 and psnr(video.image[1], frames[1], video.invented[1]) > 27
    assert torch.equal(video.image[0], frames[0]) and sharpness(video.image[1]) > 0.85 * sharpness(frames[1])


@pytest.mark.parametrize(
    ("painted", "message"),
    [(torch.zeros(3, 16, 32), "is 32x16, but it must stay 16x16"), (torch.full((3, 16, 16), torch.nan), "NaN")],
)
def test_a_spoilt_inpainting_is_refused(painted, message):
    flat = torch.ones(16, 16)
    with pytest.raises(DollyLoopError, match=message):
        fitted_in(painted, Depth(flat), flat.expand(3, -1, -1), flat == 0, flat)


def without_subject(path, size):
    room = Room()
    room.boxes[1] += 100
    return room.view(path, size)


def test_a_clean_plate_shows_behind_the_subject_and_the_draft_fills_the_rest():
    scene, path = room_scene("truck right 0.25", 3)
    plate = without_subject(path, (2 * SIZE[0], 2 * SIZE[1]))  # larger, darker, and with depth in another unit
    plated, _ = add_view(scene, 0.85 * plate.image, Depth(3 * plate.depth, measured=True), path, role="clean plate")
    truth, revealed = ROOM.render(path, SIZE)[0], warp(plated, path).invented
    revealed &= ROOM.render(path, SIZE)[1] > 4  # less the subject's own side, which no picture shows
    with_plate, without = (warp(fill_scene(each, path), path) for each in (plated, scene))
    assert revealed[-1].float().mean() > 0.03
    assert psnr(with_plate.image, truth, revealed) > max(30, psnr(without.image, truth, revealed) + 8)
    assert torch.equal(with_plate.image[0], truth[0]) and with_plate.visible.float().mean() > 0.99


def test_the_draft_does_not_wall_up_a_doorway_that_the_plate_shows():
    scene, path = room_scene("truck right 0.25", 3)
    plate = without_subject(path, SIZE)
    plate.image[:, 35:70, 48:80], plate.depth[35:70, 48:80] = 0, 9
    plated, _ = add_view(scene, plate.image, Depth(plate.depth, measured=True), path, role="clean plate")
    before, after = (
        int((warp(each, path).image[-1].amax(0) < 0.05).sum()) for each in (plated, fill_scene(plated, path))
    )
    assert after > 0.9 * before > 200


def test_a_plate_of_another_shape_or_place_or_with_nothing_removed_is_refused():
    scene, path = room_scene("hold", 1)
    photo = scene[0].image
    for views, plate, message in (
        (scene, photo[..., :96], "96x96 and the photo 128x96"),
        (scene, photo, "in 0% of the picture"),
        (scene, Room(seed=1).view(path, SIZE).image, r"in (9\d|100)% of the picture"),
        ((), photo, "add the photo first"),
    ):
        with pytest.raises(DollyLoopError, match=message):
            add_view(views, plate, Depth(torch.ones(plate.shape[1:])), path, role="clean plate")


@pytest.fixture
def move(tiny_hub, tmp_path, few_steps):
    def run(*options):
        shot = [COFFEE, "--path", "orbit left 15", "--frames", 3, "--borders", "fill", "-o", tmp_path / "out"]
        assert main(["move", *map(str, [*shot, "--depth-model", tiny_hub / "depth", "--device", "cpu", *options])]) == 0
        return torch.stack(list(read_video(tmp_path / "out")))

    return run


def test_the_command_inpaints_at_any_size_and_leaves_the_photo_alone(move, tiny_hub, capsys):
    options = ["--size", "75x50", "--fill", "inpaint", "--inpaint-model", tiny_hub / "inpaint"]
    draft, video, prompted = move(*options[:2]), move(*options), move(*options, "--prompt", "a wall")
    assert video.shape == (3, 3, 50, 75) and "Inpainted 1 view." in capsys.readouterr().err
    for other in (draft, prompted):
        assert torch.equal(video[0], other[0]) and 0.005 < (video[2] != other[2]).float().mean() < 0.6


def test_the_command_takes_a_plate_in_every_tier(move, tiny_hub, tmp_path, monkeypatch):
    from dollyloop.cli import shooting

    def depth(image):  # the cup stands in front, unless the plate's green has taken its place
        values = torch.full(image.shape[1:], 4.0)
        values[16:48, 32:64] = 4 if greens(image) else 2
        return Depth(values, measured=True)

    def greens(image):
        return int((image[1] > image[0] + 0.3).sum())

    monkeypatch.setattr(shooting, "_depth_model", lambda *_: depth)
    monkeypatch.setattr(shooting.SvdRefiner, "__call__", lambda self, frames, *_: frames)
    with Image.open(COFFEE) as plate:
        plate.paste((0, 200, 0), (200, 100, 400, 300))
        plate.save(tmp_path / "plate.png")
    for tier in (
        ["--size", "96x64"],
        ["--refine", "svd", "--fill", "patches", "--svd-model", tiny_hub / "svd", "--size", "64x64"],
    ):
        video = move(*tier, "--plate", tmp_path / "plate.png")
        assert greens(video[0]) == 0 and greens(video[2]) > 100


def test_the_template_inpaints_a_few_views_and_renders_the_rest(comfy, tiny_models):
    prompt = tiny_template("inpainted")
    edit(prompt, "LoadImage", image=comfy.put_input("coffee.jpg", COFFEE))
    edit(prompt, "DollyLoopCameraPath", frames=9)
    edit(prompt, "DollyLoopFramePhoto", width=90)
    comfy.value(node("TestSpied"))
    result = comfy.run(prompt)
    assert result.video().shape == (9, 3, 60, 90)
    assert_shows(result.video()[0])
    calls = comfy.value(node("TestSpied"))
    (scene,) = comfy.values([key_of(prompt, "DollyLoopInpaintLoopEnd"), 0], within=prompt)
    assert 2 <= len(calls) / 2 == len(scene["views"]) - 1 <= 4 and {call["x"].shape[2:] for call in calls} == {(8, 12)}


def any_graph(comfy, text, paint):
    photo = ROOM.view(parse_moves("hold").fitted(SIZE), SIZE)
    depth, path = comfy.constant({"depth": photo.depth[None]}), path_node(comfy, text, 5)
    view = ours(comfy, "AddView", image=comfy.constant(photo.image.movedim(0, -1)[None]), depth=depth, path=path)
    begin = ours(comfy, "InpaintLoopBegin", scene=view, path=path)
    painted = paint(begin)
    return painted, ours(comfy, "InpaintLoopEnd", loop=begin, image=painted, depth=depth), path


def test_any_graph_inpaints_and_a_preview_shows_each_view(comfy):
    red = node("EmptyImage", width=SIZE[1], height=SIZE[0], batch_size=1, color=0xFF0000)

    def paint(begin):
        places = {"x": 0, "y": 0, "resize_source": False}
        return node("ImageCompositeMasked", destination=begin[1], source=red, mask=begin[2], **places)

    painted, end, path = any_graph(comfy, "pan left 50", paint)
    assert len(comfy.run(node("PreviewImage", images=painted), node("TestProbe", value=end)).images()) == 3
    last = comfy.value(ours(comfy, "SplatWarp", scene=end, path=path))[-1]
    assert (last[:, :96] - torch.tensor([1.0, 0, 0])).abs().mean() < 0.05 and last[:, -8:, 1].mean() > 0.2


def test_the_inpainter_runs_only_if_there_are_holes_and_must_keep_the_size(comfy):
    def shrink(begin):
        return node("ImageScaleBy", image=begin[1], upscale_method="area", scale_by=0.5)

    assert len(comfy.value(any_graph(comfy, "hold", shrink)[1])["views"]) == 1
    with pytest.raises(ComfyError, match="is 64x48, but it must stay 128x96"):
        comfy.value(any_graph(comfy, "pan left 9", shrink)[1])
