"""Several photos of one place become one scene, and a move through their viewpoints. docs/walks.md has the method."""
