"""Fitting a steerer to an encoder, scoring it and reporting on it."""
