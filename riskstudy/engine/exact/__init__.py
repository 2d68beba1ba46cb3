"""Risk with no simulation: sums over discrete outcomes, and adaptive quadrature in one or two dimensions."""

from riskstudy.engine.exact.risks import exact_cells, exact_risks, require_exact

__all__ = ["exact_cells", "exact_risks", "require_exact"]
