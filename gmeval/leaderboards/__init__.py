"""Ranking of score files, and its presentation as tables, plots and an HTML report."""
