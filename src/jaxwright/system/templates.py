"""Rendering the Jinja templates."""

import functools
from typing import TYPE_CHECKING, Any

from jaxwright.system.files import shipped

if TYPE_CHECKING:
    from jinja2 import Environment


def render(name: str, /, **values: Any) -> str:
    """Renders templates/`name`. Values are escaped in a template whose name ends in .html.j2."""
    return _environment(keep_compiled=name.startswith("index/")).get_template(name).render(values)


@functools.cache
def _environment(keep_compiled: bool) -> "Environment":
    """Compiling the pages' templates is a tenth of an index run. The rc's is not kept, as plan writes nothing."""
    import jinja2

    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(shipped("templates")),
        autoescape=jinja2.select_autoescape(["html.j2"]),
        bytecode_cache=jinja2.FileSystemBytecodeCache() if keep_compiled else None,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals["quote"] = rc_word
    return environment


def rc_word(text: str) -> str:
    """Bazel drops a lone backslash even inside quotes, and ends an unquoted word at a space or a #."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return f'"{escaped}"'
