"""The metrics, on ray-cast videos whose answers are known."""

import functools
import json
from dataclasses import replace

import numpy as np
import pytest
import torch
from PIL import Image
from torchvision.transforms.functional import gaussian_blur

from dollyloop.cli import main
from dollyloop.core.cameras.formats import save_path
from dollyloop.core.cameras.text import parse_moves
from dollyloop.core.depth.sources import Depth
from dollyloop.core.errors import DollyLoopError
from dollyloop.core.files.video import write_video
from dollyloop.core.metrics import METRICS, color_difference, score_video, sharpness
from dollyloop.core.metrics.motion import flow_agreement, zero_motion_ratio
from dollyloop.core.metrics.plots import plot_score
from dollyloop.core.models.features import load_feature_model
from support.comfy import ComfyError, node
from support.encoding import encode
from support.raycast import Room

SIZE, FRAMES = (192, 256), 8
ORBIT, PAN, TRUCK = "orbit left 14", "pan left 14", "truck right 0.2"


@functools.cache
def film(text, frames=FRAMES, size=SIZE):
    return Room().render(parse_moves(text, frames).fitted(size), size)[0]


def score(video, text, **options):
    return score_video(video, parse_moves(text, len(video)), **options)


def jittered(video):
    shifts = torch.randint(-4, 5, (len(video), 2), generator=torch.Generator().manual_seed(0)).tolist()
    return [frame.roll(shift, (1, 2)) for frame, shift in zip(video, shifts)]


@pytest.fixture(scope="module")
def dino():
    return load_feature_model()


@pytest.mark.parametrize("text", [ORBIT, "orbit up 10", "dolly in 0.25", TRUCK])
def test_a_true_video_scores_well(text):
    result = score(film(text), text)
    assert result["fpa"] > 0.9
    assert result["zmr"] < 0.2
    assert result["eae"] < 3e-4
    assert result["sampson"] < 5e-8
    assert result["rotation_error"] < 0.25
    assert result["color_drift"] < 0.6
    assert result["frame_mismatch"] < 1


def test_an_upright_video_of_another_size_scores_as_well():
    result = score(film(ORBIT, size=(400, 224)), ORBIT)
    assert (result["eae"] < 3e-4, result["rotation_error"] < 0.25) == (True, True)


def test_epipolar_error_is_undefined_on_a_pan_and_says_why():
    result = score(film(PAN), PAN)
    assert (result["eae"], result["sampson"]) == (None, None)
    assert "no epipolar lines" in result.undefined["eae"]
    assert "(eae): undefined, since the camera stays in one place" in result.report()
    assert result["rotation_error"] < 0.05


def test_epipolar_error_measures_a_known_slip():
    slipping = [frame.roll(2 * index, 1) for index, frame in enumerate(film(TRUCK))]
    result = score(slipping, TRUCK)
    assert result["eae"] == pytest.approx(2 / 320, rel=0.03)
    assert result["sampson"] == pytest.approx((2 / 320) ** 2 / 2, rel=0.06)


@pytest.mark.parametrize("text", [ORBIT, PAN])
def test_a_frozen_video_stands_still_and_misses_the_whole_turn(text):
    result = score([film(text)[0]] * FRAMES, text)
    assert result["zmr"] == 1
    assert result["fpa"] == pytest.approx(0.5)
    assert result.per_frame["rotation_error"][FRAMES - 1] == pytest.approx(14, abs=0.01)


def test_a_jittered_video_is_rough_and_off_its_epipolar_lines():
    result = score(jittered(film(ORBIT)), ORBIT)
    assert result["fpa"] < 0.7
    assert result["eae"] > 3e-3
    assert result["frame_mismatch"] > 4


@pytest.mark.parametrize(("wrong", "degrees"), [("orbit right 14", 28), ("dolly in 0.2", 14), ("orbit up 14", 19.8)])
def test_the_wrong_path_is_found_out(wrong, degrees):
    result = score(film(ORBIT), wrong)
    assert result.per_frame["rotation_error"][FRAMES - 1] == pytest.approx(degrees, abs=0.5)
    assert result["eae"] > 1e-3
    assert result["fpa"] > 0.9  # which knows nothing of the path


def test_the_flow_metrics_follow_their_equations():
    right = np.tile(np.float32([1, 0]), (2, 2, 1))
    assert flow_agreement(right, 3 * right) == pytest.approx((1 + 0.5) / 2)
    assert flow_agreement(right, -right) == pytest.approx(0, abs=1e-5)
    assert zero_motion_ratio(np.float32([[[0.7, 0], [0.6, 0.6]]])) == 0.5


def test_colour_drift_is_the_tint_and_not_the_change_of_view():
    true = film("pan left 70")
    tinted = true + torch.linspace(0, 0.06, FRAMES)[:, None, None, None] * torch.tensor([1.0, 0, -1])[:, None, None]
    assert color_difference(true[-1], true[0]) > 5
    assert score(true, "pan left 70")["color_drift"] < 0.3
    assert score(tinted, "pan left 70")["color_drift"] == pytest.approx(color_difference(tinted[-1], true[-1]), rel=0.1)


def test_sharpness_loss_is_the_blur():
    true = film("truck right 0.05")
    blurred = [gaussian_blur(frame, 13, 0.01 + index / 4) for index, frame in enumerate(true)]
    expected = 1 - float(sharpness(blurred[-1]) / sharpness(true[-1]))
    assert expected > 0.5
    assert abs(score(true, "truck right 0.05")["sharpness_loss"]) < 0.05
    assert score(blurred, "truck right 0.05")["sharpness_loss"] == pytest.approx(expected, abs=0.03)


@pytest.mark.parametrize("declared", [True, False])
def test_a_loop_that_ends_in_another_room_mismatches(declared):
    path, size = parse_moves("panorama"), (96, 128)
    true, other = film("panorama", 24, size), Room(seed=1).render(path.fitted(size), size)[0]
    path = path if declared else replace(path, closure=None)
    closed = score_video(true, path)
    morphing = score_video(true.lerp(other, torch.linspace(0, 1, 24)[:, None, None, None]), path)
    assert closed["rotation_error"] < 0.2  # at 15 degrees a frame
    assert closed["loop_mismatch"] < 1.5
    assert morphing["loop_mismatch"] > 10 > 3 > morphing["frame_mismatch"]


def test_the_dino_metrics_tell_a_true_video_from_broken_ones(dino):
    text = "pan left 30, loop"
    true = film(text, 6)
    changed = torch.cat([true[:3], Room(seed=1, detail=3).render(parse_moves(text, 6).fitted(SIZE), SIZE)[0][3:]])
    good, frozen, bad = (score(video, text, features=dino) for video in (true, [true[0]] * 6, changed))
    assert frozen["dino_next"] < 1e-5 and frozen["dino_first"] < 1e-5
    assert good.per_frame["dino_first"][3] > good.per_frame["dino_first"][1]
    assert good["dino_frame_mismatch"] < good["dino_next"]
    assert good["dino_frame_mismatch"] < frozen["dino_frame_mismatch"]
    assert bad["dino_loop_mismatch"] > 2 * good["dino_loop_mismatch"]
    assert max(bad.per_frame["dino_frame_mismatch"].items(), key=lambda item: item[1])[0] == 3


def test_collisions_are_the_frames_within_a_metre_of_a_surface():
    path = parse_moves("dolly in 0.875", FRAMES)  # towards a box at 3 m, by 0.375 m a frame
    video, depths = Room().render(path.fitted(SIZE), SIZE)
    truth = iter(depths)
    result = score_video(video, path, depth=lambda image: Depth(next(truth)))
    assert [frame for frame, near in result.per_frame["near_frames"].items() if near] == [6, 7]
    with pytest.raises(DollyLoopError, match="need metres"):
        score_video(video, path, depth=lambda image: Depth(depths[0], relative=True))


def test_a_slow_video_is_measured_on_the_papers_14_frames():
    result = score(film(ORBIT, 27, (48, 64)), ORBIT)
    assert (result.stride, len(result.per_frame["zmr"]), len(result.per_frame["frame_mismatch"])) == (2, 13, 26)


@pytest.mark.parametrize(
    ("video", "text"),
    [
        (torch.rand(1, 3, 9, 9), "hold"),
        (torch.zeros(3, 3, 1, 1), ORBIT),
        (torch.rand(3, 3, 40, 30, generator=torch.Generator().manual_seed(0)), "orbit left 360"),
        (torch.rand(2, 3, 30, 40, generator=torch.Generator().manual_seed(0)), "pan left 180"),
    ],
)
def test_degenerate_videos_give_numbers_or_reasons(video, text):
    result = score(video, text)
    json.dumps(result.to_json(per_frame=True), allow_nan=False)
    assert {name for name in METRICS if result[name] is None} == set(result.undefined)
    assert plot_score(result).width > 0


@pytest.mark.parametrize(
    ("video", "message"),
    [
        ([], "no frames"),
        ([torch.zeros(3, 8, 8)] * 3, "give the path 3 frames"),
        ([torch.zeros(3, 8, 8), torch.zeros(3, 8, 9)], "Frame 1"),
        ([torch.zeros(3, 8, 8), torch.full((3, 8, 8), torch.nan)], "Frame 1"),
    ],
)
def test_bad_videos_are_refused(video, message):
    with pytest.raises(DollyLoopError, match=message):
        score_video(video, parse_moves(PAN, 2))


@pytest.mark.parametrize("name", ["frames", "video.mp4"])
def test_the_command_prints_json(tmp_path, capsys, name):
    write_video(film(TRUCK), tmp_path / name, 24)
    assert main(["score", str(tmp_path / name), "--path", TRUCK, "--per-frame", f"--plots={tmp_path / 'a.png'}"]) == 0
    result = json.loads(capsys.readouterr().out)
    assert set(METRICS) < set(result)
    assert (result["frames"], result["dino_next"], len(result["per_frame"]["zmr"])) == (FRAMES, None, FRAMES - 1)
    assert (result["fpa"] > 0.9, result["eae"] < 5e-4, result["frame_mismatch"] < 1.5) == (True, True, True)
    assert Image.open(tmp_path / "a.png").width > 1000

    write_video(film(ORBIT), tmp_path / name, 24)  # without a turn, a mirrored video scores as well as the true one
    assert main(["score", str(tmp_path / name), "--path", ORBIT]) == 0
    assert json.loads(capsys.readouterr().out)["rotation_error"] < 0.3


@pytest.mark.parametrize("cameras", ["moves", "each that was due", "each that is there"])
def test_with_a_variable_rate_each_frame_gets_the_camera_of_its_time(tmp_path, capsys, cameras):
    kept, path = [0, 1, 2, 3, 4, 5, 6, 9, 12], parse_moves(ORBIT, 13)
    encode(tmp_path / "video.mp4", film(ORBIT, 13)[kept], times=kept)
    save_path(path if cameras == "each that was due" else path[kept], tmp_path / "path.json")
    text = ORBIT if cameras == "moves" else str(tmp_path / "path.json")
    assert main(["score", str(tmp_path / "video.mp4"), "--path", text]) == 0
    assert json.loads(capsys.readouterr().out)["rotation_error"] < 0.3
    assert score(film(ORBIT, 13)[kept], ORBIT)["rotation_error"] > 1  # if they were taken as evenly spaced


def test_other_programs_copies_of_one_video(shared, capsys):
    def scored(name):
        code = main(["score", str(shared / "inputs" / name), "--path", "orbit left 12"])
        out, error = capsys.readouterr()
        return error if code else json.loads(out)["rotation_error"]

    good = scored("good.mp4")
    assert good < 1.5  # a frozen video would be off by 6 degrees, and a mirrored one by 12
    assert scored("latin1.mp4") == good and scored("vfr.mp4") == pytest.approx(good, abs=0.15)
    assert "is cut short" in scored("cut.mkv")


def test_the_command_never_stretches_a_camera_file_unasked(tmp_path, capsys):
    write_video(film(ORBIT), tmp_path / "frames", 24)
    save_path(parse_moves(ORBIT, 20), tmp_path / "path.json")
    command = ["score", str(tmp_path / "frames"), "--path", str(tmp_path / "path.json")]
    assert main(command) == 1
    assert "has 8 frames and the path 20" in capsys.readouterr().err
    assert main([*command, "--frames=8"]) == 0
    assert json.loads(capsys.readouterr().out)["rotation_error"] < 0.25


def test_the_node_reports_plots_and_gives_json(comfy, dino):
    def scoring(frames):
        inputs = {"move": "orbit left", "move.degrees": 14, "easing": "linear", "loop": False, "fps": 0, "fov": 0}
        path = node("DollyLoopCameraPath", frames=frames, **inputs)
        return node("DollyLoopScoreVideo", frames=comfy.constant(film(ORBIT).movedim(1, -1)), path=path, use_dino=True)

    scored = scoring(FRAMES)
    report, plots, text = comfy.values(scored[0], scored[1], scored[2])
    expected = score(film(ORBIT), ORBIT, features=dino)
    defined = {name: value for name, value in expected.values.items() if value is not None}
    assert {name: json.loads(text)[name] for name in defined} == pytest.approx(defined, rel=0.01)
    assert json.loads(text)["rotation_error"] < 0.25 and "Colour drift (color_drift): " in report
    assert plots.shape == (1, 800, 1140, 3)
    with pytest.raises(ComfyError, match="give the path 8 frames"):
        comfy.run(scoring(9))
