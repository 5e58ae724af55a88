"""The Diffusion Forcing Transformer trained on RealEstate10K (Song et al. 2025)."""

from .checkpoint import fetch_dfot, load_dfot
from .model import DFoT

__all__ = ["DFoT", "fetch_dfot", "load_dfot"]
