"""From `NAME:KEY=VALUE,...` or a settings file to a model, and back."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from os import PathLike
from pathlib import Path
from typing import get_args

from pydantic import BaseModel, TypeAdapter, ValidationError

from newcomer.core.atomic import atomic_write
from newcomer.core.errors import InputError, choose_from
from newcomer.core.model import Model, Task
from newcomer.models import registry

# Only a comma before the next KEY= parts two settings, so that a value may be a list.
_NEXT_SETTING = re.compile(r",(?=\s*[\w-]+\s*=)")
_FILE_VERSION = 1


def build_model(
    spec: str | Model | None,
    *,
    task: str | None = None,
    seed: int | None = None,
    settings: Mapping[str, object] | None = None,
    settings_file: str | PathLike[str] | None = None,
) -> Model:
    """The model to fit: the one that `spec` names, or else the file's, or else the task's default.

    `task` and `seed` win over `settings`, which win over the spec's, which win over the file's.
    """
    name, saved = ("", {}) if settings_file is None else read_settings(settings_file)
    flags = {key: value for key, value in {"task": task, "seed": seed}.items() if value is not None}
    given = {key.replace("-", "_"): value for key, value in (settings or {}).items()} | flags
    if given.get("task", "ranking") not in get_args(Task):
        wrong = str(given["task"])
        raise InputError(f"there is no task named {wrong!r}", choose_from(wrong, get_args(Task)))
    if spec is None:
        spec = name or registry.DEFAULTS["rating" if given.get("task") == "rating" else "ranking"]
    try:
        kind, own = parse(spec)
    except InputError as error:
        raise InputError(error.cause, error.cure, settings_file if spec == name else None) from None
    if name and name != kind.name:
        cause = f"holds settings for {name!r}, not for {kind.name!r}"
        raise InputError(cause, "Leave out --model, or tune that model.", settings_file)
    if saved:
        _build(kind, saved, settings_file)  # So that an error in the file names the file.
    unchanged = isinstance(spec, Model) and not (saved or given)
    model = spec if isinstance(spec, Model) and unchanged else _build(kind, saved | own | given)
    if model.task not in kind.tasks:
        able = ", ".join(_models_for(model.task))
        raise InputError(f"{kind.name} cannot do the task {model.task}", f"These can: {able}.")
    registry.check_installed(model)
    return model


def with_settings(model: Model, settings: Mapping[str, object]) -> Model:
    """For a model that is fitted already, so that nothing need be installed for it."""
    return _build(type(model), {**_chosen_settings(model, "python"), **settings})


def to_spec(model: Model) -> str:
    """The shortest spec of this model. The task and the seed have flags of their own."""
    pairs = (
        f"{key}={value if isinstance(value, str) else json.dumps(value, separators=(',', ':'))}"
        for key, value in _chosen_settings(model, "json").items()
        if key not in ("task", "seed")
    )
    return f"{model.name}:{','.join(pairs)}".removesuffix(":")


class _Versioned(BaseModel):
    version: int


class _SettingsFile(BaseModel):
    model: str = ""
    settings: dict[str, object] = {}


def read_settings(path: str | PathLike[str]) -> tuple[str, dict[str, object]]:
    """The model's name and its settings."""
    cure = "Give the file that `newcomer tune` wrote."
    try:
        content = json.loads(Path(path).read_bytes())
        is_newer = _Versioned.model_validate(content).version > _FILE_VERSION
        saved = None if is_newer else _SettingsFile.model_validate(content)
    except OSError as error:
        raise InputError(f"cannot be read ({error.strerror})", cure, path) from error
    except json.JSONDecodeError as error:
        raise InputError(f"is not JSON ({error.msg})", cure, path, error.lineno) from error
    except (ValueError, RecursionError) as error:
        raise InputError("is not a settings file", cure, path) from error
    if saved is None:
        raise InputError("was written by a newer release", "Upgrade newcomer.", path)
    if not saved.model:
        raise InputError("names no model", cure, path)
    return saved.model, saved.settings


def write_settings(model: Model, path: str | PathLike[str], notes: Mapping[str, object]) -> None:
    """`notes` say how the settings were found. They are for people, and never read back."""
    settings = _chosen_settings(model, "json")
    saved = {
        "version": _FILE_VERSION,
        "model": model.name,
        "settings": settings,
        "notes": {**notes},
    }
    with atomic_write(path) as file:
        file.write(f"{json.dumps(saved, indent=2)}\n".encode())


def parse(spec: object) -> tuple[type[Model], dict[str, object]]:
    """The model's class, and the settings that the spec names, not yet validated."""
    if isinstance(spec, Model) and hasattr(spec, "name"):
        return type(spec), _chosen_settings(spec, "python")
    if not isinstance(spec, str):
        cure = "Give a model's name, or an instance of a newcomer.Model subclass that has a `name`."
        raise InputError(f"{spec!r} is not a model", cure)
    name, _, rest = spec.partition(":")
    kind, settings = registry.find(name.strip()), dict[str, object]()
    for pair in filter(None, _NEXT_SETTING.split(rest.strip(", "))):
        key, equals, value = map(str.strip, pair.partition("="))
        if not equals:
            cure = "Write the model as NAME:KEY=VALUE,KEY=VALUE."
            raise InputError(f"the setting {key!r} in {spec!r} has no value", cure)
        settings[key.replace("-", "_")] = value
    return kind, settings


def _build(
    kind: type[Model], settings: Mapping[str, object], file: str | PathLike[str] | None = None
) -> Model:
    for key in settings:
        if key not in kind.model_fields:
            cure = choose_from(key, kind.model_fields)
            raise InputError(f"{kind.name} has no setting named {key!r}", cure, file)
    try:
        return kind.model_validate({key: _meant(kind, key, settings[key]) for key in settings})
    except ValidationError as error:
        first = error.errors()[0]
        key = str(first["loc"][0]) if first["loc"] else ""
        cause = f"{kind.name} cannot take these settings"
        if key in settings:
            cause = f"{kind.name} cannot take {settings[key]!r} for its setting {key}"
        elif key:
            cause = f"{kind.name} needs a valid value for its setting {key}"
        raise InputError(cause, f"{first['msg'].removeprefix('Value error, ')}.", file) from error


def _meant(kind: type[Model], key: str, value: object) -> object:
    """Text that the setting cannot take as it stands may spell `none`, a number or a list."""
    if not isinstance(value, str):
        return value
    readings: list[object] = [value, None] if value.lower() == "none" else [value]
    for text in (value, f"[{value}]"):
        with suppress(ValueError):
            readings.append(json.loads(text))
    setting: TypeAdapter[object] = TypeAdapter(kind.model_fields[key].annotation or object)
    for reading in readings:
        with suppress(ValidationError):
            setting.validate_python(reading)
            return reading
    return value


def _chosen_settings(model: Model, mode: str) -> dict[str, object]:
    """The settings that make a difference. One, such as a recipe, may imply others."""
    whole, chosen = model.model_dump(), model.model_dump(mode=mode, exclude_unset=True)
    for key in list(chosen):
        fewer = {other: value for other, value in chosen.items() if other != key}
        with suppress(ValidationError):
            if type(model).model_validate(fewer).model_dump() == whole:
                chosen = fewer
    return chosen


def _models_for(task: Task) -> list[str]:
    able = []
    for name in registry.names():
        with suppress(ImportError):  # Another package's model may lack what it needs.
            if task in registry.find(name).tasks:
                able.append(name)
    return able
