"""Vector models: an encoder, a scaling and a classifier."""
