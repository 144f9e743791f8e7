"""What a method says about itself: its manifest, its card and its dependency class."""
