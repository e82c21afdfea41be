"""Spherical Gaussian mixtures: moments, then EM."""
