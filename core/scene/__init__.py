"""Scenes: views with depth, and how they look from other cameras."""
