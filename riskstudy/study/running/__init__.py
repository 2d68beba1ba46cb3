"""From the cells of a study to their risks: jobs, tasks and their progress."""
