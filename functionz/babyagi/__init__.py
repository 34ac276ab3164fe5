"""Everything that imitates BabyAGI: its `func` object, its packs, and the import of its database."""
