"""DOGE (arXiv 2511.19850): fit a Bézier graph to road probabilities. One pixel is one metre throughout."""
