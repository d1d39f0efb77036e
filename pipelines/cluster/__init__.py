"""Support for runners whose workers run outside the driver process."""
