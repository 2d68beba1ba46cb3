"""Smaller forms of a batch that give the same losses: its statistics, its distinct counts, or its lengths."""
