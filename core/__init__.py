"""The engine: tensors in, tensors out. It never imports ComfyUI."""
