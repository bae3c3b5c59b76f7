"""The one owner of result, batch and node folders: whose scan a folder holds, and whose each file is."""
