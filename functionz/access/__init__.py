"""Who is calling and what they may do: roles, tokens, dashboard sessions, secrets and encryption keys."""
