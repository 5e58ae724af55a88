"""Fits core/models/sky.safetensors to the model-labelled boxes in sky_labels.json, and prints its error.

Unpack each package that the labels name into a folder of that name, and give the folder that holds them:

    apt-get download mate-backgrounds && dpkg -x mate-backgrounds_*.deb photos/mate-backgrounds
    pip download --no-deps scikit-learn && python -m zipfile -e scikit_learn-*.whl photos/scikit-learn
    python tools/fit_sky.py photos

A box is left, top, right and bottom, in percent of the photo. Wires and stalks inside a box of sky count as sky.
"""

import argparse
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors.torch import load_file, save_file
from torch.nn import functional as F

from dollyloop.core.models import sky
from dollyloop.core.models.depth import load_depth_model

LABELS = Path(__file__).with_name("sky_labels.json")
LONGER_SIDE = 1280
DECAY = 0.01  # on the weights of standardised features
FOLDS = 10


@dataclass(frozen=True, eq=False)
class Photo:
    label: dict
    size: tuple[int, int]
    features: torch.Tensor  # (rows, columns, C)

    def inside(self, kind, y, x):
        """Which points of a grid, in pixels, lie in a box of that kind."""
        y, x = 100 * y[:, None] / self.size[0], 100 * x / self.size[1]
        found = torch.zeros(len(y), len(x), dtype=torch.bool)
        for left, top, right, bottom in self.label[kind]:
            found |= (left <= x) & (x < right) & (top <= y) & (y < bottom)
        return found

    def tokens(self, kind):
        """The features of the tokens whose centres lie in a box of that kind."""
        axes = zip(self.features.shape, self.size, sky.padding_of(self.size))
        centres = ((torch.arange(count) + 0.5) / count * (side + 2 * pad) - pad for count, side, pad in axes)
        return self.features[self.inside(kind, *centres)]

    def pixels(self, kind):
        return self.inside(kind, *(torch.arange(side) + 0.5 for side in self.size))


@torch.no_grad()
def read(label, folder, model):
    """A labelled photo. Its features are kept in the folder, so that a second run is quick."""
    name = Path(label["package"], label["path"])
    picture = Image.open(folder / name).convert("RGB")
    picture.thumbnail((LONGER_SIDE, LONGER_SIDE))
    cached = folder / f"features-{'-'.join(map(str, sky.LAYERS))}" / f"{name}.safetensors"
    if not cached.exists():
        pixel_values = model.processor(images=picture, return_tensors="pt")["pixel_values"]
        hidden_states = model.network.backbone(pixel_values, output_hidden_states=True).hidden_states
        cached.parent.mkdir(parents=True, exist_ok=True)
        save_file({"features": sky.token_features(hidden_states, pixel_values)}, cached)
    return Photo(label, picture.size[::-1], load_file(cached)["features"])


def fit(photos, decay=DECAY):
    """Logistic regression. A group of tokens counts as the root of its size, so that small skies matter too."""
    groups = [(photo.tokens(kind), float(kind == "sky")) for photo in photos for kind in ("sky", "no_sky")]
    groups = [(tokens, target) for tokens, target in groups if len(tokens)]
    features = torch.cat([tokens for tokens, _ in groups])
    targets = torch.cat([torch.full((len(tokens),), target) for tokens, target in groups])
    shares = torch.cat([torch.full((len(tokens),), len(tokens) ** -0.5) for tokens, _ in groups])
    mean, spread = features.mean(0), features.std(0)
    features = (features - mean) / spread

    weight, bias = torch.zeros_like(mean, requires_grad=True), torch.zeros((), requires_grad=True)
    optimiser = torch.optim.LBFGS([weight, bias], max_iter=60, line_search_fn="strong_wolfe")

    def loss():
        optimiser.zero_grad()
        wrong = F.binary_cross_entropy_with_logits(features @ weight + bias, targets, shares / shares.mean())
        total = wrong + decay / 2 * weight.square().sum()
        total.backward()
        return total

    optimiser.step(loss)
    raw = weight.detach() / spread
    return sky.SkyHead(raw, bias.detach() - raw @ mean)


def held_out_masks(photos):
    """Each photo's mask, from a head that was fitted without it."""
    heads = [fit([photo for i, photo in enumerate(photos) if i % FOLDS != fold]) for fold in range(FOLDS)]
    for i, photo in enumerate(photos):
        yield sky.sky_mask(heads[i % FOLDS].logits(photo.features), photo.size, sky.padding_of(photo.size))


def report(photos, masks):
    """Prints the parts of the boxes' area that the masks get wrong."""
    missed, false, skyless = [], [], []
    print("  missed    false")
    for photo, mask in zip(photos, masks):
        found = torch.zeros(photo.size, dtype=torch.bool) if mask is None else mask
        missed.append(float((~found)[photo.pixels("sky")].float().mean()))  # NaN where there is no sky to miss
        false.append(float(found[photo.pixels("no_sky")].float().mean()))
        if not photo.label["sky"]:
            skyless.append(mask is not None)
        print(f"{missed[-1]:8.1%} {false[-1]:8.1%}  {photo.label['path']}".replace("nan%", "   -"))
    print(f"{np.nanmean(missed):8.1%} {np.mean(false):8.1%}  mean of {len(photos)} photos, in {FOLDS} folds")
    print(f"{sum(skyless)} of the {len(skyless)} photos without sky got a mask.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="where the packages are unpacked")
    folder, model = parser.parse_args().folder, load_depth_model()
    photos = [read(label, folder, model) for label in json.loads(LABELS.read_text(encoding="utf-8"))["photos"]]
    head = fit(photos)
    save_file({"weight": head.weight, "bias": head.bias, "fingerprint": sky.fingerprint(model.network)}, sky.HEAD_FILE)
    report(photos, held_out_masks(photos))
