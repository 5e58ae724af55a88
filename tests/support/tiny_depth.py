"""A depth network of a real architecture, small enough to build in a test. Its weights are random."""

import torch


def tiny_depth_model(comfy):
    """Put it in the server's models/depth, and return the name for Load Depth Model."""
    folder = comfy.models / "depth" / "tiny-depth"
    if not folder.exists():
        from transformers import GLPNConfig, GLPNForDepthEstimation, GLPNImageProcessor

        sizes = {"depths": [1] * 4, "hidden_sizes": [8] * 4, "num_attention_heads": [1] * 4, "decoder_hidden_size": 8}
        with torch.random.fork_rng():
            torch.manual_seed(0)
            for part in (GLPNForDepthEstimation(GLPNConfig(**sizes)), GLPNImageProcessor()):
                part.save_pretrained(folder)
    return folder.name
