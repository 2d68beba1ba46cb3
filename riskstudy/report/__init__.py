"""Figures, pages, tables and the terminal summary."""
