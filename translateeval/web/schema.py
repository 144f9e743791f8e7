"""Describes the API's errors once, for every route of the OpenAPI document."""

from typing import Any

from drf_spectacular.openapi import AutoSchema

_ERROR = {
    "description": (
        "An error. `detail` is a sentence or, with status 422, a list of `{type, loc, msg, input}`."
    ),
    "content": {
        "application/json": {
            "schema": {"type": "object", "properties": {"detail": {}}, "required": ["detail"]}
        }
    },
}


class SchemaWithErrors(AutoSchema):
    def get_operation(self, *arguments: Any, **options: Any) -> dict[str, Any] | None:
        operation = super().get_operation(*arguments, **options)
        if operation:
            operation["responses"].setdefault("4XX", _ERROR)
        return operation

    def get_operation_id(self) -> str:
        """The method and the whole path, which no two routes share."""
        parts = [part.strip("{}").replace("-", "_") for part in self.path.split("/")[2:]]
        return "_".join([self.method.lower(), *parts])
