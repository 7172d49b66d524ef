"""Models over HTTP: one client, and a dialect for each API."""
