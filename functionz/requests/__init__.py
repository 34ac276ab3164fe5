"""The life of a request: checking what is asked, recording it, running it and answering it."""
