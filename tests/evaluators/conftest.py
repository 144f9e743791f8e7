from tests.judging.conftest import remote

__all__ = ["remote"]
