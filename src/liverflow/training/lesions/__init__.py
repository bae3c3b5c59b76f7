"""Training the network that proposes lesions, on painted ones."""
