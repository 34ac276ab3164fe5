"""The language model client, the embedded model and the embedder."""
