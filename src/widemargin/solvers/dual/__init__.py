"""The dual solver: SMO on working sets of a kernel matrix, and every driver of it."""
