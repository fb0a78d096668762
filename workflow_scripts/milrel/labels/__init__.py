"""From annotation files to the region of a slide, and from the region to patch labels."""
