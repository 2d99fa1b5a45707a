"""Sorts, searches and set operations."""
