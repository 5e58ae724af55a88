"""The sky that is found in ZoeDepth's features."""

from pathlib import Path

import pytest
import torch
from skimage import data
from torch.nn import functional as F
from transformers.utils import cached_file

from dollyloop.core.models.depth import DEFAULT_DEPTH_MODEL, load_depth_model
from dollyloop.core.models.sky import PATCH, padding_of, sky_head_for, sky_mask
from support.tiny_hub import save_depth_model


@pytest.fixture(scope="module")
def zoedepth():
    return load_depth_model()


def picture(array):
    return torch.from_numpy(array).permute(2, 0, 1) / 255


def test_the_dusk_around_a_rocket_is_sky_and_the_rocket_is_not(zoedepth):
    depth = zoedepth(picture(data.rocket()))
    assert depth.sky.dtype == torch.bool and depth.sky.shape == depth.values.shape == (427, 640)
    assert depth.sky[:110, 110:530].all() and depth.sky[:330, 220:280].all()
    assert not depth.sky[160:, 315:330].any() and not depth.sky[415:, 250:400].any()


def test_a_studio_backdrop_is_not_sky(zoedepth):
    assert zoedepth(picture(data.astronaut())).sky is None


def test_other_models_get_no_mask(tmp_path):
    assert load_depth_model(str(save_depth_model(tmp_path, "metric")))(picture(data.rocket())).sky is None


@torch.no_grad()
def test_the_checkpoint_is_known_by_its_weights_and_not_by_its_name(zoedepth):
    copy = load_depth_model(str(Path(cached_file(DEFAULT_DEPTH_MODEL, "config.json")).parent))
    assert torch.equal(copy.sky_head.weight, zoedepth.sky_head.weight)
    filters = next(each for each in copy.network.backbone.parameters() if each.ndim == 4)
    original = filters.clone()
    for dtype in (torch.float16, torch.bfloat16):
        filters.copy_(original.to(dtype))
        assert sky_head_for(copy.network) is not None
    filters.copy_(original + 1e-4)
    assert sky_head_for(copy.network) is None


@pytest.mark.parametrize("size", [(300, 500), (900, 600)])
def test_the_mask_lines_up_with_the_photo_through_the_processors_padding(zoedepth, size):
    bright = torch.zeros(size, dtype=torch.bool)
    bright[: size[0] // 5, : size[1] // 4] = True
    pixels = zoedepth.processor(images=(bright.byte() * 255).expand(3, *size), return_tensors="pt")["pixel_values"]
    mask = sky_mask(10 * F.avg_pool2d(pixels, PATCH)[0, 0], size, padding_of(size))
    assert (mask ^ bright).sum() < 0.06 * bright.sum()


def test_specks_and_doubtful_regions_are_dropped():
    logits = torch.full((12, 12), -5.0)
    logits[6, 1], logits[7:11, 6:11] = 6, 1
    assert sky_mask(logits, (120, 120), (0, 0)) is None
    logits[:3] = 5
    mask = sky_mask(logits, (120, 120), (0, 0))
    assert mask[:30].all() and not mask[30:].any()
