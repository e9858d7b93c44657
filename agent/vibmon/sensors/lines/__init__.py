"""What lines of text mean, on a wire and in a file: their numbers, their labels, and which of them are the axes."""
