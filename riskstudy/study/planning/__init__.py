"""From a config to the cells of a study."""
