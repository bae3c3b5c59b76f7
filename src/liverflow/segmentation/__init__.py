"""What is found in a scan: a method's prediction, the regions made from it, and their findings."""
