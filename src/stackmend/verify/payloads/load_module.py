"""Imports one module, after the packages that hold it."""

import importlib


def main(name: str) -> "dict[str, object]":
    importlib.import_module(name)
    return {}
