"""The dashboard: pages made on the server, by the same `Library` calls that REST makes."""
