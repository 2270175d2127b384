"""The five kernel machines."""
