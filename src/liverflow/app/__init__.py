"""`liverflow app`: the review page over a workspace that scans are dropped into."""
