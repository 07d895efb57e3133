"""Photos of a heap on its mat, to a height map."""
