"""Depth as its sources give it, and what is done to it before it can be looked at from the side."""
