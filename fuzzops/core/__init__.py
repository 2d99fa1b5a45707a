"""The data that every other package shares: cases, findings, settings and totals."""
