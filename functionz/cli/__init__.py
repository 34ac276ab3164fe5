"""The command line. To add a command, see the package `commands`."""
