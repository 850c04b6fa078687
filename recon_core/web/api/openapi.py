"""The API's OpenAPI 3.1 description, written from the operations and the models that check their JSON."""

from collections.abc import Sequence
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema
from starlette.routing import compile_path

from recon_core.web.api.protocol import ERRORS, MAX_FILE_BYTES, MAX_JSON_BYTES, PREFIX, Operation
from recon_core.web.api.schemas import Error

DOCUMENT = "/openapi.json"
Json = dict[str, Any]
_SCHEMAS = "#/components/schemas/{model}"


def document(operations: Sequence[Operation]) -> Json:
    described = {"description": "This document", "content": {"application/json": {"schema": {"type": "object"}}}}
    own = {"operationId": "describe", "summary": "Describe the API.", "security": [], "responses": {"200": described}}
    paths: dict[str, Json] = {PREFIX + DOCUMENT: {"get": own}}
    models: list[type[BaseModel]] = [Error]
    for each in operations:
        paths.setdefault(PREFIX + compile_path(each.path)[1], {})[each.method.lower()] = _operation(each)
        models += [model for model in (each.gives, each.query, each.body) if isinstance(model, type)]
    schemas = models_json_schema([(model, "validation") for model in models], ref_template=_SCHEMAS)[1]["$defs"]
    return {
        "openapi": "3.1.0",
        "info": {"title": "Recon", "version": "1", "description": "Propose agreements, start runs and read results."},
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer", "description": "From /account/tokens"}},
            "schemas": schemas,
        },
    }


def _operation(operation: Operation) -> Json:
    parameters = [
        {"name": name, "in": "path", "required": True, "schema": {"type": "string"}}
        for name in compile_path(operation.path)[2]
    ]
    if operation.query:
        query = operation.query.model_json_schema(ref_template=_SCHEMAS)
        parameters += [
            {"name": name, "in": "query", "required": name in query.get("required", ()), "schema": schema}
            for name, schema in query["properties"].items()
        ]
    errors = [status for status in ERRORS if status != 405 and (status != 413 or operation.body)]
    responses = {str(operation.status): _json("Done", operation.gives)}
    responses |= {str(status): _json("`{}`: {}".format(*ERRORS[status]), Error) for status in errors}
    described = {"operationId": operation.answer.__name__, "summary": operation.answer.__doc__ or ""}
    return described | {"parameters": parameters, **_body(operation), "responses": responses}


def _body(operation: Operation) -> Json:
    if operation.body is None:
        return {}
    if operation.body == "file":
        content = {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}
        body = {"description": f"The file, of at most {MAX_FILE_BYTES:,} bytes", "content": content}
        return {"requestBody": {"required": True, **body}}
    return {"requestBody": {"required": True, **_json(f"At most {MAX_JSON_BYTES:,} bytes", operation.body)}}


def _json(description: str, model: type[BaseModel]) -> Json:
    schema = {"$ref": _SCHEMAS.format(model=model.__name__)}
    return {"description": description, "content": {"application/json": {"schema": schema}}}
