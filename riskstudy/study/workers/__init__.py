"""Where a study's tasks run: in this process, on joblib's workers, or on a Dask cluster.

`pool` and `cluster` hand out `tasks`, pickled by `payloads`. In a worker process, `attempts` runs one. If that kills
the process, `recovery` runs it again alone, in one of `processes`, until the calls at fault are known.
"""
