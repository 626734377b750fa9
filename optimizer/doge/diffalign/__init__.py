"""DiffAlign: continuous optimization of the geometry, through a differentiable rasterizer."""
