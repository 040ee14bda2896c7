"""One module per kind of case, each defining KIND, an instance of `cases.Kind`."""
