"""The steps that are applied to each page after its format has read it, in the order of `transforms.registry`."""
