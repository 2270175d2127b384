"""From a file or a data frame to a scored model: all that the command does, but for printing."""
