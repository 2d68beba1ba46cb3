"""Users' own data files: reading them, fitting them and summarising them."""
