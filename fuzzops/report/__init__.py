"""Findings and runs as text, JSON and reproducer scripts."""
