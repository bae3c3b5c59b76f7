"""`liverflow review`: a local server and page to go through results and correct masks."""
