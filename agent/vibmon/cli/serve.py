"""`vibmon serve`: the web page."""

import multiprocessing
import os
import signal
import sys
from pathlib import Path
from typing import Annotated

import typer

from vibmon.cli.options import ConfigOption, DataDirOption
from vibmon.cli.output import say
from vibmon.errors import VibmonError


def serve(
    listen: Annotated[str | None, typer.Option(help="HOST:PORT; by default 127.0.0.1:8080.")] = None,
    broker: Annotated[str | None, typer.Option(help="List every node on this broker too: HOST or HOST:PORT.")] = None,
    password_file: Annotated[Path | None, typer.Option(help="Holds the hash of the page's password.")] = None,
    set_password: Annotated[bool, typer.Option("--set-password", help="Ask for a new password, and stop.")] = False,
    config: ConfigOption = None,
    data_dir: DataDirOption = None,
) -> None:
    """Serve a live web page of the machines. Beyond this host it needs a password.

    With neither --config nor --data-dir, it reads the file that `vibmon init` wrote.

    Example: vibmon serve --listen 127.0.0.1:8080
    """
    from vibmon.config import SERVICE_CONFIG, Config, load
    from vibmon.mqtt.endpoint import Endpoint, broker_settings
    from vibmon.store.folder import find_data_dir
    from vibmon.web import password
    from vibmon.web.server import Server
    from vibmon.web.site import Site

    given_config = config  # the login to a broker is never sent to another unasked
    if not (config or data_dir):
        config = next(filter(Path.exists, (SERVICE_CONFIG, Path(SERVICE_CONFIG.name))), None)
    try:
        settings = load(config) if config else Config()
        given = {"listen": listen, "password_file": password_file}
        web = settings.web.model_copy(update={name: value for name, value in given.items() if value is not None})
        if set_password:
            if not web.password_file:
                raise VibmonError("Give --password-file, or a --config with `password_file` under [web].")
            typed = typer.prompt("New password", hide_input=True, confirmation_prompt=sys.stdin.isatty(), err=True)
            password.set_password(web.password_file, typed)
            return say(f"Wrote {web.password_file}. It holds from the next start of `vibmon serve`.")
        fleet = None
        if broker:
            fleet = settings.mqtt if broker == settings.mqtt.broker else broker_settings(broker, given_config)
            Endpoint.from_config(fleet)  # a mistake in its settings would never mend itself
        server = Server(web)
    except VibmonError as error:
        say(f"vibmon: {error}")
        sys.exit(os.EX_CONFIG)  # which tells systemd not to try again
    for stop in signal.SIGINT, signal.SIGTERM:  # uvicorn raises them again once it has stopped
        signal.signal(stop, lambda *_: sys.exit())
    say(f"The page is at {server.url}")
    try:
        server.run(Site(find_data_dir(data_dir or settings.data_dir), fleet))
    finally:
        for child in multiprocessing.active_children():
            child.kill()
