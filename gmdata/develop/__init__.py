"""Tone mapping: SDR and HDR renditions of scene-linear or graded HDR images."""
