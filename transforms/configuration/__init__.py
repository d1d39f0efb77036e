"""Options from configuration files, and their persistence in an output."""
