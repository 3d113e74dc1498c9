"""Fits in netCDF files, without pickle."""
