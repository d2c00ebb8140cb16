"""Building, splitting, storing and reading data sets of SDR and gain-map pairs."""
