"""Fillers, the one place where pixels are invented, and the function that grows a scene with them."""
