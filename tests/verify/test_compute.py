import pytest

pytestmark = pytest.mark.online


def test_numpy_with_a_blas_that_gives_wrong_answers(open_mpi, venv_over):
    venv = venv_over(open_mpi)
    assert venv.probe("numpy").status == "passed"
    venv.export(LD_PRELOAD=venv.compile("libblas.so", "void cblas_dgemm(void) {}"))
    cause = venv.cause("numpy")
    assert (cause.rule, cause.package) == ("wrong-answer", "numpy")


def test_jax_and_a_jaxlib_that_does_not_fit(venv):
    venv.install("jax==0.4.38")
    assert venv.probe("jax").status == "passed"
    venv.install("--no-deps", "jax==0.4.30")
    assert "jaxlib" in venv.cause("jax").summary


def test_tokenizers_and_a_core_built_for_another_python(venv):
    venv.install("--no-deps", "tokenizers==0.15.2")
    assert venv.probe("tokenizers").status == "passed"
    venv.install("--no-deps", "--reinstall", "--python-version=3.9", "--only-binary=:all:", "tokenizers==0.15.2")
    assert venv.cause("tokenizers").package == "tokenizers"
    assert "was built for Python 3.9" in venv.cause("linkage").summary


def test_tensorboard_which_imports_with_a_protobuf_that_it_cannot_use(venv):
    venv.install("tensorboard==2.10.0", "numpy<2")
    assert venv.probe("tensorboard").status == "passed"
    venv.install("--no-deps", "protobuf==4.25.3")
    venv.install("--no-deps", "tensorboard==2.8.0")
    assert "protobuf" in venv.cause("tensorboard").summary.lower()


def test_tinygrad_and_a_device_that_is_not_there(venv):
    venv.install("tinygrad==0.8.0")
    assert venv.probe("tinygrad").status == "passed"
    venv.export(CUDA="1", CUDA_VISIBLE_DEVICES="")
    assert venv.cause("tinygrad").kind == "gpu-stack"
