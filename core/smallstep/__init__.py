"""CamTrol++: a path is cut into chunks, and each is warped, filled and refined."""
