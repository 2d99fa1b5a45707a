"""Random graphs of operators."""
