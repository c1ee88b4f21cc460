"""Checking a value against a JSON schema that someone else wrote."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Mapping
from typing import Any


def first_problem(schema: Mapping[str, Any], value: Any, *formats: str) -> Any:
    """A `ValidationError`, or None. A schema that names no draft is read by the newest that can."""
    import jsonschema
    import referencing

    named = jsonschema.validators.validator_for(schema)
    older = jsonschema.Draft7Validator, jsonschema.Draft4Validator, jsonschema.Draft3Validator
    drafts: tuple[Any, ...] = (named, *older)
    for draft in drafts:
        with contextlib.suppress(jsonschema.SchemaError):
            draft.check_schema(dict(schema), format_checker=None)
            # An empty registry, so that a schema cannot make us fetch another.
            checker = jsonschema.FormatChecker(formats)
            validator = draft(schema, registry=referencing.Registry(), format_checker=checker)
            with contextlib.suppress(referencing.exceptions.Unresolvable, re.error):
                return next(validator.iter_errors(value), None)
    return None
