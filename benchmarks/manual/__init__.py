"""What the manual shows of the product: its pictures, and the output of its commands."""
