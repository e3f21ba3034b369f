"""Direct int8 convolutions."""
