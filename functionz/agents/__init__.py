"""Functions as a model's tools, and the agent that uses them."""
