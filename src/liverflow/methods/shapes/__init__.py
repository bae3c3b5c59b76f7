"""Models that read a liver's mask alone: its Couinaud segments, and the parts that it lacks."""
