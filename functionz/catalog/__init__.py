"""Which functions exist, and who may see, call and change them."""
