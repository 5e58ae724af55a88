"""Cameras: the path value, the ways to build one, and its file formats."""
