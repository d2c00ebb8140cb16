"""Readers for the source listings and layouts of public data sets."""
