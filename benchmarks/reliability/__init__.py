"""Whether anything is lost when the program is stopped."""
