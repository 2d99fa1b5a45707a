"""Signals and images: convolutions, spectra and resampling."""
