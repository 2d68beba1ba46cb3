"""From a config to results: the plan, the runner, the cache and the tables."""
