"""Describes what OpenHail offers to programs. It runs on a release and on today's code."""

import dataclasses
import inspect
import pkgutil

import pydantic
import typer


def _default(value):
    """Return a default as text. One that is not a plain value is only noted."""
    is_plain = isinstance(value, bool | int | float | str | None)
    return repr(getattr(value, "value", value)) if is_plain else "given"


def parameters(function):
    """Return each parameter's position, if it may be passed by position, and its default."""
    return {
        name: {
            "position": index if each.kind < each.KEYWORD_ONLY else None,
            "default": None if each.default is each.empty else _default(each.default),
        }
        for index, (name, each) in enumerate(inspect.signature(function).parameters.items())
        if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)
    }


def fields(kind):
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind)]
    return list(kind.model_fields) if issubclass(kind, pydantic.BaseModel) else []


def describe_name(name):
    """Describe `module:attribute`: its parameters, and for a class its fields and its bases."""
    found = pkgutil.resolve_name(name)
    if not inspect.isclass(found):
        is_function = inspect.isfunction(found) or inspect.ismethod(found)
        return {"parameters": parameters(found)} if is_function else {}
    if issubclass(found, Exception):
        return {"bases": [base.__name__ for base in found.__mro__[1:]]}
    return {"parameters": parameters(found), "fields": fields(found)}


def commands():
    """Return each command's arguments by position and its flags, with their defaults."""
    from openhail_cli.main import app

    def walk(path, command):
        for name, inner in getattr(command, "commands", {}).items():
            yield from walk(f"{path} {name}", inner)
        inputs = {}
        for index, each in enumerate(p for p in command.params if p.param_type_name == "argument"):
            inputs[f"argument {index}"] = None if each.required else _default(each.default)
        for each in (p for p in command.params if p.param_type_name == "option"):
            default = None if each.required else _default(each.default)
            inputs |= dict.fromkeys(each.opts + each.secondary_opts, default)
        yield path, inputs

    return dict(walk("openhail", typer.main.get_command(app)))


def _keys(schema, definitions, path="", seen=()):
    """Yield the dotted keys of a JSON schema, each with its own schema."""
    if (reference := schema.get("$ref")) and reference not in seen:
        target = definitions[reference.rpartition("/")[2]]
        yield from _keys(target, definitions, path, (*seen, reference))
    for inner in (*schema.get("anyOf", ()), *schema.get("oneOf", ()), schema.get("items")):
        if isinstance(inner, dict):
            yield from _keys(inner, definitions, path, seen)
    for name, inner in schema.get("properties", {}).items():
        yield path + name, inner
        yield from _keys(inner, definitions, f"{path}{name}.", seen)


def settings_keys(model):
    schema = model.model_json_schema()
    found = _keys(schema, schema.get("$defs", {}))
    return {key: _default(inner.get("default", ...)) for key, inner in found}


def routes(http):
    """Return the names that each route of a running server takes and gives."""
    found = {}
    for base in ("", "/openhail"):
        api = http.get(f"{base}/openapi.json").json()
        for path, methods in api["paths"].items():
            for method, route in methods.items():
                names = {f"parameter {each['name']}" for each in route.get("parameters", ())}
                replies = [reply for code, reply in route["responses"].items() if code < "300"]
                for side, bodies in (("takes", [route.get("requestBody", {})]), ("gives", replies)):
                    for body in bodies:
                        schema = body.get("content", {}).get("application/json", {}).get("schema")
                        keys = _keys(schema or {}, api["components"]["schemas"])
                        names |= {f"{side} {key}" for key, _ in keys}
                found[f"{method.upper()} {base}{path}"] = sorted(names)
    return found
