"""Parse DSpace exports into one repository model, and evaluate the access of each record and file."""
