"""How accurate the figures beyond the liver's volume are: lesions, segments, maps and changes."""
