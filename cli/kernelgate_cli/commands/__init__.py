"""One module per subcommand, named after it, each defining `command`.

`--help` imports them all, so they import the rest of kernelgate inside their functions.
"""
