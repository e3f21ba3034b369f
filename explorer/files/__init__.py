"""Reading and writing results, recordings and networks."""
