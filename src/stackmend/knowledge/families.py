"""Which versions of other packages a package goes with."""

from packaging.version import Version

from stackmend.knowledge import table

# Each release of the first requires one series of each of the others.
_RELEASED_WITH = {
    "torch": ("triton",),
    "tensorflow": ("keras", "tensorboard", "tensorflow-estimator", "ml-dtypes"),
    "jax": ("jaxlib", "ml-dtypes"),
    "transformers": ("tokenizers",),
    "pydantic": ("pydantic-core",),
    "gradio": ("gradio-client",),
    "numba": ("llvmlite",),
    "spacy": ("thinc",),
    "boto3": ("botocore",),
}
_COMPILED = ("numpy", "pillow", "jax", "keras", "torchaudio", "torchtext")  # or tied to one that is
_KERAS_3, _TENSORFLOW_WITH_KERAS_3 = Version("3"), Version("2.16")
_TENSORFLOW_CAPS_PROTOBUF = Version("2.9")
_KERAS_IN_STEP = Version("2.6")  # from here to 3, its releases have TensorFlow's numbers


def is_released_with(leader: str, follower: str) -> bool:
    return follower in _RELEASED_WITH.get(leader, ())


def numbered_alike(package: str) -> str | None:
    """Return the package that must have the same version as this one."""
    return {"jax": "jaxlib", "jaxlib": "jax"}.get(package)


def is_tied_to_python(package: str) -> bool:
    """Return whether a release can be installed only on the Pythons that it has wheels for."""
    return package in _COMPILED or package in table("numpy2")["wheels"]


def last_year_of(package: str) -> int | None:
    """Return the year in which a project that is no longer kept up was last released."""
    year: int | None = table("dormant").get(package)
    return year


def caps_beside(package: str, until: Version) -> dict[str, Version]:
    """Return the other upper bounds without which the releases of a package before `until` do not work."""
    if package == "jax":
        return {"jaxlib": until}
    if package == "keras" and until <= _KERAS_3:
        return {"tensorflow": min(max(until, _KERAS_IN_STEP), _TENSORFLOW_WITH_KERAS_3)}
    if package == "tensorflow" and until <= _TENSORFLOW_CAPS_PROTOBUF:
        return {"numpy": Version("2"), "protobuf": Version("3.21")}
    for_numpy_2, _ = table("numpy2")["wheels"].get(package, ("0", ""))
    return {"numpy": Version("2")} if until <= Version(for_numpy_2) else {}
