"""The entry point of `python scripts COMMAND`."""

from tacit_scripts.commands import main

main()
