"""One module per command. Each imports heavy libraries inside its function, to keep `--help` fast."""
