"""What can be outlined, and the operations that remove parts of a liver."""
