"""Adding the pages to the service's application."""

import importlib
import pkgutil

from fastapi import FastAPI
from fastapi.staticfiles import StaticFiles
from starlette.middleware.gzip import GZipMiddleware

from kernelgate_dashboards import error_pages, pages
from kernelgate_dashboards.templating import STATIC


def mount(app: FastAPI) -> None:
    app.mount("/static", GZipMiddleware(StaticFiles(directory=STATIC)))
    for found in pkgutil.iter_modules(pages.__path__, f"{pages.__name__}."):
        app.include_router(importlib.import_module(found.name).router, include_in_schema=False)
    error_pages.install(app)
