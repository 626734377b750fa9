"""Reading georeferenced rasters onto pixel grids."""
