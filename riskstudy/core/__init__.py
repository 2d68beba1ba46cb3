"""The component base and its registry, users' functions, arithmetic in configs, and errors."""
