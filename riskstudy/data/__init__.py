"""Users' own data: fitting it, and summarising it."""
