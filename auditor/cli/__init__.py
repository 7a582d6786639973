"""The command line: flags, exit codes and writing files."""
