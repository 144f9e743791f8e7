from tests.harness.conftest import bench, bubblewrap  # noqa: F401
