"""Code that sets environment variables for one execution, and code that puts the old values back."""

from __future__ import annotations

import json
import re
import shlex

Variables = dict[str, str]


def _python(variables: Variables) -> tuple[str, str]:
    module = f"__import__('sys').modules['{__package__}.python_kernel']"
    return f"{module}.set_variables({variables!r})", f"{module}.restore_variables()"


def _bash(variables: Variables) -> tuple[str, str]:
    for name in variables:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            raise ValueError(f"bash cannot have a variable named {name!r}")
    names = " ".join(variables)
    assignments = shlex.join(f"{name}={value}" for name, value in variables.items())
    return (
        f"__cordon_old=$(declare -p {names} 2>/dev/null || :); export {assignments}",
        f'unset {names}; eval "$__cordon_old"; unset __cordon_old',
    )


def _javascript(variables: Variables) -> tuple[str, str]:
    env, old = "globalThis['process'].env", "globalThis['__cordon_old']"
    return (
        f"{old} = {json.dumps(list(variables))}.map((name) => [name, {env}[name]]);"
        f"void Object.assign({env}, {json.dumps(variables)});",
        f"for (const [name, value] of {old}) value === undefined ? delete {env}[name] : ({env}[name] = value);",
    )


def _r(variables: Variables) -> tuple[str, str]:
    quoted = {json.dumps(k, ensure_ascii=False): json.dumps(v, ensure_ascii=False) for k, v in variables.items()}
    return (
        f".cordon_old <- Sys.getenv(c({', '.join(quoted)}), unset = NA, names = TRUE);"
        f"Sys.setenv({', '.join(f'{name} = {value}' for name, value in quoted.items())})",
        "Sys.unsetenv(names(.cordon_old));"
        "if (!all(is.na(.cordon_old))) do.call(Sys.setenv, as.list(.cordon_old[!is.na(.cordon_old)]))",
    )


LANGUAGES = {"python": _python, "bash": _bash, "javascript": _javascript, "typescript": _javascript, "r": _r}


def code_for(language: str, variables: Variables) -> tuple[str, str]:
    if not variables:
        return "", ""
    for name, value in variables.items():
        if not isinstance(value, str) or not name or "=" in name or "\0" in name + value:
            raise ValueError(f"the variable {name!r} needs a name with no '=', and text with no NUL as its value")
    if language not in LANGUAGES:
        raise ValueError(f"a {language} kernel takes no envs for one execution: give them to the sandbox")
    return LANGUAGES[language](variables)
