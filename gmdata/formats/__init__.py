"""Image codecs: one module for each file format, with `reader` and `writer` as the entry points."""
