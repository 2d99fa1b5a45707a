"""Moments, quantiles, histograms and interpolation."""
