"""Random graphs of operators, each compiled as one program. docs/guides/graphs.md has more."""
