"""From risks to conclusions: dominance, maximum risk and regret."""
