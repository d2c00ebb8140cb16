"""Compiled image processing primitives. All arithmetic is float32."""
