"""The endpoints. A speaker's name travels in the body, so no URL or proxy's log holds one."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import version
from typing import Any, get_type_hints

from fastapi import FastAPI, Request, Response
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from pydantic import TypeAdapter
from starlette.concurrency import run_in_threadpool
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp

from voxfuse.server.service import operations
from voxfuse.server.service.admission import Workshop, authorise
from voxfuse.server.service.bodies import MULTIPART, TEXT_BYTES, URLENCODED, read_form
from voxfuse.server.service.errors import HANDLED, MEANINGS, Problem, refuse
from voxfuse.server.service.metrics import Metrics, counting
from voxfuse.server.service.page import confining, page_routes
from voxfuse.server.service.policy import Policy, Scope
from voxfuse.settings import Settings
from voxfuse.store.state import read_state
from voxfuse.store.store import Store


@dataclass(frozen=True)
class _Endpoint:
    method: str
    path: str
    scope: Scope | None
    operation: Callable[[operations.Call, Any], Any]
    """Its annotations give the request's fields and the answer's."""
    uploads: bool = False


_ENDPOINTS = (
    _Endpoint("GET", "/v1/access", None, operations.access),
    _Endpoint("POST", "/v1/compare", Scope.COMPARE, operations.compare, uploads=True),
    _Endpoint("POST", "/v1/enroll", Scope.ENROLL, operations.enroll, uploads=True),
    _Endpoint("POST", "/v1/verify", Scope.VERIFY, operations.verify, uploads=True),
    _Endpoint("POST", "/v1/identify", Scope.IDENTIFY, operations.identify, uploads=True),
    _Endpoint("GET", "/v1/speakers", Scope.ADMIN, operations.speakers),
    _Endpoint("POST", "/v1/speakers/show", Scope.ADMIN, operations.show),
    _Endpoint("POST", "/v1/speakers/remove", Scope.ADMIN, operations.remove),
    _Endpoint("POST", "/v1/speakers/unlock", Scope.ADMIN, operations.unlock),
    _Endpoint("POST", "/v1/speakers/audit", Scope.ADMIN, operations.audit),
)
_PROBLEM = {"$ref": "#/components/schemas/Problem"}
_PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {"description": meaning, "content": {"application/json": {"schema": _PROBLEM}}}
    for status, meaning in MEANINGS.items()
}


@dataclass(frozen=True)
class _Service:
    store: Store
    policy: Policy
    workshop: Workshop
    metrics: Metrics

    async def answer(self, request: Request, endpoint: _Endpoint, form: type[Settings]) -> Any:
        key = await authorise(request, self.store.database, endpoint.scope)
        operation = partial(endpoint.operation, operations.Call(self.store, self.policy, key))
        read = partial(read_form, request, form, seconds=self.policy.upload_seconds)
        if not endpoint.uploads:
            return await run_in_threadpool(operation, await read(max_bytes=TEXT_BYTES))
        with self.workshop.place():
            fields = await read(max_bytes=self.policy.max_megabytes * 10**6)
            result = await self.workshop.run(partial(operation, fields))
        self.metrics.note(result)
        return result


def service_app(store: Store, policy: Policy) -> ASGIApp:
    """Only the page, the OpenAPI document and `/health` need no key. They show nothing stored."""
    service = _Service(store, policy, Workshop(policy.jobs), metrics := Metrics())
    metrics.admitted.set_function(lambda: service.workshop.admitted)
    metrics.speakers.set_function(store.count)
    app = FastAPI(
        title="voxfuse",
        summary="Compare, enrol, verify and identify speakers.",
        version=version("voxfuse"),
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        exception_handlers=dict.fromkeys(HANDLED, refuse),
    )
    for endpoint in _ENDPOINTS:
        _add(app, service, endpoint)

    @app.get("/health", operation_id="health", responses={503: _PROBLEMS[503]})
    def health() -> dict[str, str]:
        """Whether the database answers."""
        with store.database.reading() as connection:
            read_state(connection)
        return {"status": "ok"}

    @app.get(
        "/metrics",
        operation_id="metrics",
        response_class=PlainTextResponse,
        responses={status: _PROBLEMS[status] for status in (401, 403, 503)},
        openapi_extra=_security(Scope.METRICS),
    )
    async def prometheus(request: Request) -> Response:
        """Metrics for Prometheus."""
        await authorise(request, store.database, Scope.METRICS)
        text = await run_in_threadpool(generate_latest, metrics.registry)
        return Response(text, media_type=CONTENT_TYPE_LATEST)

    app.router.routes.extend(page_routes())
    document = app.openapi()
    document["components"]["schemas"]["Problem"] = TypeAdapter(Problem).json_schema()
    document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
    return confining(counting(app, metrics, document["paths"]))


def _add(app: FastAPI, service: _Service, endpoint: _Endpoint) -> None:
    """FastAPI is not told of the form, as it would then read the body before checking the key."""
    hints = get_type_hints(endpoint.operation)

    async def handle(request: Request) -> Any:
        return await service.answer(request, endpoint, hints["form"])

    app.add_api_route(
        endpoint.path,
        handle,
        methods=[endpoint.method],
        name=endpoint.operation.__name__,
        operation_id=endpoint.operation.__name__,
        description=inspect.getdoc(endpoint.operation),
        response_model=hints["return"],
        responses=_PROBLEMS,
        openapi_extra=_security(endpoint.scope) | _fields(endpoint, hints["form"]),
    )


def _security(scope: Scope | None) -> dict[str, Any]:
    return {"security": [{"key": [scope] if scope else []}]}


def _fields(endpoint: _Endpoint, form: type[Settings]) -> dict[str, Any]:
    schema = form.model_json_schema()
    for field in schema["properties"].values():  # A form has no null: a field is left out.
        field |= field.pop("anyOf", [{}])[0]
        if field.get("default") is None:
            field.pop("default", None)
    if endpoint.method == "GET":
        fields = schema["properties"].items()
        return {
            "parameters": [{"name": name, "in": "query", "schema": own} for name, own in fields]
        }
    kinds = [MULTIPART] if endpoint.uploads else [URLENCODED, MULTIPART]
    content = {kind: {"schema": schema} for kind in kinds}
    return {"requestBody": {"required": "required" in schema, "content": content}}
