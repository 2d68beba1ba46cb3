"""A referee: random studies, each set against an oracle that shares no code with the package.

`laws`, `posteriors` and `formulas` are the oracle, and never import riskstudy. `cases` draws the problems, and
`referee` runs them and judges the answers.
"""
