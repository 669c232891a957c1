string digest    # SHA-256 of the content
uint8[] content  # NumPy arrays, as in the model file
