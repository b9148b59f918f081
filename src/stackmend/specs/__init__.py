"""One reader a format, from a file to a `Spec`; and from changes to a patch of that file."""
