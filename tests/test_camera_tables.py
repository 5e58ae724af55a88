"""Camera files as text: tables with a header, Open3D's .log, and a folder with a matrix for each frame."""

import numpy as np
import pytest
import torch

from dollyloop.core import DollyLoopError, load_path, parse_moves, read_path
from support import camera_samples as samples
from support.camera_samples import assert_is_the_move

XYZW = {part: part for part in ("time", "x", "y", "z", "qx", "qy", "qz", "qw")}


def header(names, parts):
    return dict(zip(names.split(","), parts.split(","), strict=True))


def test_the_sample_orbits_are_one_motion(shared):
    plain = load_path(shared / "inputs" / "orbit_xyzw.csv")
    turned = parse_moves(f"orbit left {(len(plain) - 1) * 10 / 3}", len(plain))
    for name in ("orbit_xyzw.csv", "orbit_wxyz.csv", "orbit_radians.csv"):
        torch.testing.assert_close(load_path(shared / "inputs" / name).world_from_camera, turned.world_from_camera)
    log = load_path(shared / "inputs" / "orbit.log")
    turned = parse_moves(f"orbit left {(len(log) - 1) * 10}", len(log))
    torch.testing.assert_close(log.world_from_camera, turned.world_from_camera)


@pytest.mark.parametrize("separator", [",", ";", "\t"])
@pytest.mark.parametrize(
    ("names", "parts", "fps"),
    [
        ("t,x,y,z,qw,qx,qy,qz", "time,x,y,z,qw,qx,qy,qz", 30),
        ("QZ,QY,QX,QW,TZ,TY,TX", "qz,qy,qx,qw,z,y,x", 24),
        ("image,Time (s),Pos X (cm),y_pos_cm,posZ,rotX,rotY,rotZ,rotW", "name,time,x cm,y cm,z,qx,qy,qz,qw", 30),
        ("#timestamp [ns],p_RS_R_x [m],p_RS_R_y,p_RS_R_z,q_RS_w [],q_RS_x,q_RS_y,q_RS_z", "ns,x,y,z,qw,qx,qy,qz", 30),
        ("frame,x,y,z,rx_rad,ry_rad,rz_rad", "frame,x,y,z,a rad,b rad,c rad", 24),
        ("rz (deg),ry (°),rx_rad,x,y,z", "c,b,a rad,x,y,z", 24),
        ("frame,x,y,z,rx,ry,rz", "frame,x,y,z,a,b,c", 24),
    ],
)
def test_columns_are_read_by_name_in_any_order_and_unit(put, names, parts, fps, separator):
    path = load_path(put("a.csv", "Shot 12, take 3\n\n" + samples.table(header(names, parts), separator)))
    assert_is_the_move(path)
    assert path.fps == fps


@pytest.mark.parametrize("start", ["", "# ", "# Take 3, format: ", "# the columns are "])
def test_a_header_with_spaces_counts_too(put, start):
    columns = header("time (s),tx,ty,tz,qw,qx,qy,qz", "time,x,y,z,qw,qx,qy,qz")
    assert_is_the_move(load_path(put("a.txt", start + samples.table(columns, " "))))


def test_units_may_have_a_row_of_their_own(put):
    names, rows = samples.table(header("x,y,z,rx,ry,rz", "x cm,y cm,z,a rad,b rad,c")).split("\n", 1)
    assert_is_the_move(load_path(put("a.csv", f"{names}\ncm,cm,-,[rad],[rad],deg\n{rows}")))


def test_a_typeset_minus_is_a_minus(put):
    assert_is_the_move(load_path(put("a.csv", samples.table(XYZW).replace("-", "\N{MINUS SIGN}"))))


def test_semicolons_allow_decimal_commas(put):
    assert_is_the_move(load_path(put("a.csv", samples.table(XYZW, ";").replace(".", ","))))


def test_a_chan_with_a_header_keeps_its_axes_and_lens(put):
    rows = [line.split() for line in ["frame tx ty tz rx ry rz vfov", *samples.chan().splitlines()]]
    path = load_path(put("a.csv", "\n".join(",".join(row[::-1]) for row in rows)))
    assert_is_the_move(path)
    assert path.focal == pytest.approx(35 / 36)


def test_a_table_says_what_it_assumed_and_takes_another_convention(put):
    file = put("a.csv", samples.table(XYZW | {"image": "name"}))
    assert {"Left out the columns image.", "Assumed the convention 'c2w opencv', which the file does not store."} < set(
        read_path(file).notes
    )
    inverse = torch.tensor(samples.POSES[0] @ np.linalg.inv(samples.POSES)).float()
    torch.testing.assert_close(load_path(file, convention="w2c opencv").world_from_camera, inverse)


@pytest.mark.parametrize("has_header", [True, False])
@pytest.mark.parametrize("cells", [slice(0, 1), slice(1, 2), slice(7, 8), slice(1, 8)])
@pytest.mark.parametrize("damage", ["#VALUE!", "#N/A", "#¡DIV/0!", "#NAME?", "####", "n/a", "nan", ""])
@pytest.mark.parametrize("row", [0, 4])
def test_a_damaged_cell_never_drops_its_camera(put, row, damage, cells, has_header):
    lines = [line.split(",") for line in samples.table(XYZW).splitlines()][not has_header :]
    lines[row + has_header][cells] = [damage] * (cells.stop - cells.start)
    with pytest.raises(DollyLoopError, match=f"line {row + has_header + 1} "):
        load_path(put("a.csv", "\n".join(map(",".join, lines))))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (samples.table(header("t,x,y,z,yaw,pitch,roll", "time,x,y,z,a,b,c")), "needs x, y, z and either"),
        (samples.table(header("t,x,y,z,q0,q1,q2,q3", "time,x,y,z,qw,qx,qy,qz")), "needs x, y, z and either"),
        (samples.table(header("a,b,c,d,e,f,g,h", "time,x,y,z,qw,qx,qy,qz")), "needs x, y, z and either"),
        (samples.table(XYZW | {"tx": "y"}), "'x' and 'tx' both mean x"),
        (samples.table(header("x,y,z,rx,ry,rz", "x,y,z,a rad,b rad,c rad")), "rx_deg or rx_rad"),
        (samples.table(XYZW).replace("time,", ""), "line 2 does not have the 7 values"),
        (samples.log().rsplit("\n", 2)[0], "camera at line 56 is cut short"),
        (samples.log().replace("3 3 0\n", ""), "line 16 does not have the 3 values"),
        (samples.log(lost=range(12)), "all its frames are marked as lost"),
        (samples.matrix(samples.POSES[0]), "name their folder"),
        (samples.matrix_files() | {"4.txt": samples.matrix(samples.POSES[4].T)}, r"4\.txt .* transposed"),
        (samples.matrix_files() | {"4.txt": samples.matrix(np.diag([500, 500, 1, 1]))}, r"4\.txt is scaled"),
        (samples.matrix_files() | {"4.txt": "1 0 0\n0 1 0\n0 0 1\n"}, r"in 4\.txt, it is not one 4x4"),
        (samples.matrix_files() | {"4 - Copy.txt": samples.matrix_files()["4.txt"]}, "not of one series"),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 40 else "",
)
def test_what_is_unclear_or_broken_is_refused(put, content, message):
    with pytest.raises(DollyLoopError, match=message):
        load_path(put("broken", content))


def test_a_folder_of_matrices_is_read_in_the_order_of_its_numbers(put, tmp_path):
    folder = put("scene/pose", samples.matrix_files() | {"README.txt": "Poses", "._3.txt": b"\0\5"})
    for place in (folder, tmp_path / "scene"):
        assert_is_the_move(load_path(place))
    inverses = np.linalg.inv(samples.POSES @ samples.GL)
    named = put("named", {f"frame-{i:06}.pose.txt": samples.matrix(pose[:3]) for i, pose in enumerate(inverses)})
    assert_is_the_move(load_path(named, convention="w2c opengl"))


@pytest.mark.parametrize("write", [samples.log, samples.matrix_files])
def test_lost_frames_are_bridged_and_the_others_keep_their_numbers(put, write):
    place = put("lost", write(lost=(0, 5, 6, 11)))
    path, notes = read_path(place)
    assert_is_the_move(path[[1, 2, 3, 4, 7, 8, 9, 10]], [1, 2, 3, 4, 7, 8, 9, 10], origin=1)
    assert_is_the_move(path, [1, *range(1, 11), 10], origin=1, tolerance=0.05)  # a frame's step is 0.2
    assert_is_the_move(load_path(place, first=7, last=9), slice(7, 10), origin=1)
    assert "Filled in 4 lost frames from their neighbours; the first is 0." in notes
