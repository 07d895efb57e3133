"""What is measured on a powder heap."""
