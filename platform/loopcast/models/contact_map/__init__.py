"""The contact map model: a loop-extrusion steady state, and a small network that decodes it."""
