"""Search over an output's tables. `library.Library` and `rendering.Renderer` are the entry points."""
