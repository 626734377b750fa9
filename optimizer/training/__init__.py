"""Teaching a road network: from labels, from another network, or from itself."""
