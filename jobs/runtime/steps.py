"""What the launched steps that call Git have in common."""

from collections.abc import Iterable


def git_logins(logins: Iterable[tuple[str, str, str]], more: Iterable[tuple[str, str]] = ()) -> dict[str, str]:
    """Variables that give Git a user and password for each `scheme://host`, and `more` settings.

    Other processes can read a command line but not these, and no redirect or submodule takes them to another host.
    """
    variables, settings = {}, list(more)
    for number, (host, user, password) in enumerate(logins):
        variables[f"JOBSITE_GIT_LOGIN_{number}"] = f"username={user}\npassword={password}"
        settings.append((f"credential.{host}.helper", f'!f() {{ printf "%s\\n" "$JOBSITE_GIT_LOGIN_{number}"; }}; f'))
    for number, (key, value) in enumerate(settings):
        variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return variables | {"GIT_CONFIG_COUNT": str(len(settings)), "GIT_TERMINAL_PROMPT": "0"}
