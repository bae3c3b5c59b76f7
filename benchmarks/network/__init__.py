"""How accurate the network's masks are."""
