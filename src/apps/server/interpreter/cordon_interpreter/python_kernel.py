"""ipykernel, with the further formats that E2B's clients know: `json`, `data` and `chart`."""

from __future__ import annotations

import contextlib
import datetime
import functools
import glob
import json
import os
import site
import sys
import sysconfig
from typing import Any

from ipykernel.kernelapp import IPKernelApp
from IPython.core.formatters import BaseFormatter, JSONFormatter
from IPython.display import display
from jupyter_client.jsonutil import json_default
from traitlets import ObjectName, Unicode
from traitlets.config import Config

_old_variables: dict[str, str | None] = {}


def set_variables(variables: dict[str, str]) -> None:
    _old_variables.update({name: os.environ.get(name) for name in variables})
    os.environ.update(variables)


def restore_variables() -> None:
    while _old_variables:
        name, value = _old_variables.popitem()
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def _is_a(value: object, module: str, name: str) -> bool:
    """Imports nothing: where the module has not been loaded, no value can have its type."""
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and isinstance(value, kind)


def _as_json(value: Any, or_text: bool) -> Any:
    """What JSON cannot hold is made text, or raises TypeError."""
    if _is_a(value, "numpy", "ndarray") or _is_a(value, "numpy", "generic"):
        value = value.tolist()
    if value is None or type(value).__name__ in ("NAType", "NaTType"):
        return None
    if isinstance(value, float):
        return value if abs(value) < float("inf") else None
    if isinstance(value, (str, int)):
        return value
    if isinstance(value, (datetime.date, datetime.time)):
        return value.isoformat()
    if isinstance(value, dict):
        return {str(key): _as_json(item, or_text) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_as_json(item, or_text) for item in value]
    if or_text:
        return str(value)
    raise TypeError(type(value))


class CollectionFormatter(JSONFormatter):
    def __call__(self, value: object) -> Any:
        if isinstance(value, (list, dict)) and not hasattr(value, "_repr_json_"):
            with contextlib.suppress(TypeError, RecursionError):
                return _as_json(value, or_text=False)
        return super().__call__(value)


class TableFormatter(BaseFormatter):
    format_type = Unicode("e2b/data")
    print_method = ObjectName("_repr_e2b_data_")
    _return_type = dict

    def __call__(self, value: Any) -> Any:
        if _is_a(value, "pandas", "DataFrame"):
            with contextlib.suppress(RecursionError):
                return {str(name): _as_json(column.tolist(), or_text=True) for name, column in value.items()}
        return super().__call__(value)


class ChartFormatter(BaseFormatter):
    format_type = Unicode("e2b/chart")
    print_method = ObjectName("_repr_e2b_chart_")
    _return_type = dict

    def __call__(self, value: object) -> Any:
        if _is_a(value, "matplotlib.figure", "Figure"):
            # A figure that cannot be described still has its picture.
            with contextlib.suppress(Exception):
                from . import charts

                return _as_json(charts.describe(value), or_text=True)
        return super().__call__(value)


def _display_saved_images() -> None:
    """As in E2B, an image that is saved under a name is a result too. That includes matplotlib's savefig."""
    try:
        from PIL.Image import Image
    except ImportError:
        return
    save = Image.save

    @functools.wraps(save)
    def save_and_display(image: Image, fp: Any, *arguments: Any, **options: Any) -> None:
        save(image, fp, *arguments, **options)
        if isinstance(fp, str):
            display(image)

    Image.save = save_and_display  # type: ignore[method-assign, assignment]


def _add_user_packages(*_: object) -> None:
    """`pip install` in a command puts them in its user's home, which may not be the kernel's, or there at its start."""
    pattern = sysconfig.get_path("purelib", "posix_user", {"userbase": "/home/*/.local"})
    for folder in site.getusersitepackages(), *sorted(glob.glob(pattern)):
        if folder not in sys.path and os.path.isdir(folder):
            system = site.getsitepackages()
            sys.path.insert(next((at for at, each in enumerate(sys.path) if each in system), len(sys.path)), folder)
            site.addsitedir(folder)


def _send_any_text(session: Any) -> None:
    """Half a surrogate pair, as in a cut piece of JSON, would lose the whole output or error that has it."""
    pack = session.pack

    def pack_or_replace(value: object) -> Any:
        try:
            return pack(value)
        except (UnicodeEncodeError, TypeError):
            return json.dumps(value, default=json_default, ensure_ascii=False).encode(errors="replace")

    session.pack = pack_or_replace


def main() -> None:
    config = Config()
    config.HistoryManager.hist_file = ":memory:"
    config.PlainTextFormatter.max_seq_length = 0
    application: Any = IPKernelApp.instance(config=config)
    application.initialize()
    formatter = application.shell.display_formatter
    for kind in CollectionFormatter, TableFormatter, ChartFormatter:
        added = kind(parent=formatter)
        formatter.formatters[added.format_type] = added
    _display_saved_images()
    _send_any_text(application.session)
    if site.ENABLE_USER_SITE:
        application.shell.events.register("pre_run_cell", _add_user_packages)
    # IPython's own would let the code go on, and then end the kernel under the next execution.
    application.shell.push({"exit": sys.exit, "quit": sys.exit}, interactive=False)
    # Programs that parse their arguments would trip over the kernel's.
    sys.argv = [""]
    application.start()
