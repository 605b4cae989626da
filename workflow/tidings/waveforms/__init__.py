"""What a source emits."""
