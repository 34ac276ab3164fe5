"""Runs the command as `python -m functionz`."""

from functionz.cli.main import main

main()
