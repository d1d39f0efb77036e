"""An output as Python objects. The package `pagequarry` exports the public names."""
