"""BabyAGI's interface, packs and database, over a library."""
