import pytest
import torch
import torch.nn.functional as F

from dollyloop.core import DollyLoopError, epipolar_attention, parse_moves
from dollyloop.core.smallstep.epipolar import EpipolarAttention
from support.planted import MOVES, planted

SIZE = (22, 30)


@pytest.mark.parametrize("text", [*MOVES.values(), "dolly out 0.2", "roll left 20", "zoom in 1.3", "orbit up 9"])
def test_planted_matches_are_found(text, device):
    path, *features, expected, inside = planted(text, (44, 60), 128)
    found = epipolar_attention(*(each.to(device) for each in features), path, size=(44, 60), heads=2).cpu()
    assert F.cosine_similarity(found[1], expected)[inside].mean() > 0.9
    assert torch.equal(found[0], features[2][0])


def test_a_sideways_move_equals_the_plain_formula_on_each_row():
    q, k, v = torch.randn(3, 2, 22 * 30, 32, generator=torch.Generator().manual_seed(0))
    found = epipolar_attention(q, k, v, parse_moves("truck left 0.1", 2).fitted(SIZE), size=SIZE, heads=2)
    keys, values = (each[0].view(22, 15, 2, 2, 16).mean(2) for each in (k, v))  # w/2 points, each between two pixels
    logits = 20 * torch.einsum(
        "yxhc,yshc->yxhs", F.normalize(q[1].view(22, 30, 2, 16), dim=-1), F.normalize(keys, dim=-1)
    )
    assert torch.allclose(
        found[1], torch.einsum("yxhs,yshc->yxhc", logits.softmax(-1), values).reshape(-1, 32), atol=1e-3
    )


@pytest.mark.parametrize("text", ["pan left 120", "tilt up 80 + truck left 0.01"])
def test_a_query_whose_line_misses_keeps_its_own_value(text):
    q, k, v = torch.randn(3, 2, 22 * 30, 16)
    assert torch.equal(epipolar_attention(q, k, v, parse_moves(text, 2).fitted(SIZE), size=SIZE, heads=2), v)


def test_a_still_camera_copies_the_first_frame():
    q, k, v = torch.randn(3, 2, 22 * 30, 16)
    found = epipolar_attention(q, k, v, parse_moves("hold", 2).fitted(SIZE), size=SIZE, heads=2)
    assert torch.allclose(found[1], v[0], atol=1e-4)


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
def test_branches_are_apart_and_alpha_blends(dtype, device):
    path = parse_moves("orbit left 9", 3).fitted(SIZE)
    q, k, v, plain = torch.randn(4, 6, 22 * 30, 32, generator=torch.Generator().manual_seed(0)).to(device, dtype)
    before = torch.stack([q, k, v])
    blended = EpipolarAttention(path).blended(q, k, v, SIZE, 2, lambda: plain)
    second = epipolar_attention(q[3:], k[3:], v[3:], path, size=SIZE, heads=2)
    assert blended.dtype == dtype and torch.equal(before, torch.stack([q, k, v]))
    assert torch.allclose(blended[3:], 0.9 * second + 0.1 * plain[3:], atol=0.05)
    assert EpipolarAttention(path, alpha=0).blended(q, k, v, SIZE, 2, lambda: plain) is plain


def test_a_wrong_camera_count_is_refused():
    with pytest.raises(DollyLoopError, match="one camera for each frame"):
        epipolar_attention(*torch.zeros(3, 2, 660, 16), parse_moves("hold", 3), size=SIZE, heads=2)
