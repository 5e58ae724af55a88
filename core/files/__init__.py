"""Photos and videos on disk."""
