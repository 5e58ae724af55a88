"""Randomness keyed by purpose, so that order, batching and the global random state never matter."""

import hashlib

import torch


def keyed_seed(seed: int, *keys: str | int) -> int:
    """A seed of its own for each combination of keys. It fits a JavaScript number, and so a saved workflow."""
    digest = hashlib.blake2b("/".join(map(str, (seed, *keys))).encode(), digest_size=6).digest()
    return int.from_bytes(digest, "big")


def keyed_generator(seed: int, *keys: str | int) -> torch.Generator:
    return plain_generator(keyed_seed(seed, *keys))


def plain_generator(seed: int) -> torch.Generator:
    """A CPU generator, so that every device draws the same numbers. ComfyUI's samplers draw them too from this seed."""
    return torch.Generator().manual_seed(seed)
