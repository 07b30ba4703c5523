from .hosts import run
from .image import empty_folder


def test_the_demo_compiles_nothing_on_a_read_only_install(image, tmp_path):
    mounts = [(empty_folder(tmp_path), "/tmp", True)]
    output = run(
        *image.command(["daskgraph", "demo"], mounts=mounts, env={"NUMBA_DEBUG_CACHE": "1"})
    )
    assert "average precision" in output
    assert "data loaded" in output
    assert "data saved" not in output


def test_kernels_run_where_nothing_is_writable(image):
    script = """
import os, numpy
from daskgraph.robust.algebra import dot
places = "/", "/tmp", "/opt/daskgraph", os.path.expanduser("~")
print(os.getuid() > 0, any(os.access(place, os.W_OK) for place in places))
print(dot(numpy.ones(3), numpy.ones(3)))
"""
    assert run(*image.command(["python", "-c", script])).split() == ["True", "False", "3.0"]
