"""The command line. A verb's module imports its machinery late, so that --help is instant."""
