"""Contact counts as users bring them: Hi-C maps, 5C matrices and 4C tracks."""
