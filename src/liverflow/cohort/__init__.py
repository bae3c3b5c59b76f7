"""`batch`: segmenting many scans, in a way that can be stopped and resumed."""
