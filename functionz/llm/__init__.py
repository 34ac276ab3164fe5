"""Language models: the client for providers, the embedded model, and budgets."""
