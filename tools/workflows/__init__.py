"""Turns short Python descriptions of graphs into ComfyUI workflows."""
