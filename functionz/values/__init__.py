"""Plain values: their JSON forms, examples, rows of tables, masks and checks of input. No database or network."""
