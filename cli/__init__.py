"""The three commands. Each parses its options, calls one library function and prints the result."""
