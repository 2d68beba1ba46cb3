"""The minimax rule for one parameter on an interval, as the Bayes rule of a least favourable prior."""
