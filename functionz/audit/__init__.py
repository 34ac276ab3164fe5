"""Proves what happened: the chain and its checking, replay, erasure and retention."""
