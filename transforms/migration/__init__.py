"""Convert a DSpace site to the sheets and files that Drupal imports."""
