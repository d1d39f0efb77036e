"""Find the images of a page, and encode them as files that match their appearance on it."""
