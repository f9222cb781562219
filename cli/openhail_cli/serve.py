"""`openhail serve`."""

from pathlib import Path
from typing import Annotated

import typer


def serve(
    host: Annotated[
        str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")
    ] = None,
    port: Annotated[
        int | None, typer.Option(help="The port; 0 takes a free one.", show_default="8000")
    ] = None,
    state_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Journal sessions here, so that they outlast a restart."),
    ] = None,
    cities: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Offer the imported cities in this folder, by name."),
    ] = None,
    results: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Show the experiments and recordings in this folder."),
    ] = None,
    rail_pack: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Serve this pack of rail tasks, not the shipped one."),
    ] = None,
    rail_results: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Add the results in this folder to the rail leaderboard."),
    ] = None,
    surroundings: Annotated[
        Path | None, typer.Option(help="Draw this GeoJSON's buildings and water in the 3D replay.")
    ] = None,
) -> None:
    """Serve the environments over HTTP and WebSocket.

    Off loopback, clients need the token in OPENHAIL_TOKEN; without one, one is made and printed.
    Limits and other settings are OPENHAIL_ variables: see `python -m openhail_server --help`.
    """
    from openhail_server.runtime.serve import serve as run_server
    from openhail_server.settings import load_settings

    run_server(
        load_settings(
            host=host,
            port=port,
            state_dir=state_dir,
            cities=cities,
            results=results,
            rail_pack=rail_pack,
            rail_results=rail_results,
            surroundings=surroundings,
        )
    )
