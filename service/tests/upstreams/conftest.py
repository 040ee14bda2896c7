from service.tests.gate.conftest import *  # noqa: F403
