"""Conversion of SDR video to HDR10 and HLG."""
