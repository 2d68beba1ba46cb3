"""The figures. `riskstudy.report.plot` is their public face."""
