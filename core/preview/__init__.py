"""What shows a path before anything is generated: data for the 3D view in web/, and a picture for headless runs."""
