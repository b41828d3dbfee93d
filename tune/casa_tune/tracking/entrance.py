"""MLflow's server with one more page, through which the links of `casa ui` lead.

MLflow keeps its mode and each table's columns in the browser, and forgets a saved view as soon as
the page is left. Only a page of the same server can write them there.
"""

from importlib.resources import files
from typing import Any

from casa_tune.tracking.view import ENTRANCE, VIEW_TAG


def create_app() -> Any:
    from mlflow.server import app
    from mlflow.server.fastapi_app import create_fastapi_app

    page = files(__package__).joinpath("entrance.html").read_text(encoding="utf-8")
    app.add_url_rule(ENTRANCE, "entrance", lambda: page.replace("__VIEW_TAG__", VIEW_TAG))
    return create_fastapi_app(app)
