"""How a bank of each format becomes one of the next."""
