"""One module a format. Each is imported for every spec, so it leaves slow imports until it reads."""
