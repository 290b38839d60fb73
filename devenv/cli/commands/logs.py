import click

from devenv.cli import options


@click.command("logs")
@options.lab_options
@click.argument("service", required=False)
@click.option("-f", "--follow", is_flag=True, help="Keep printing what is added, until Ctrl-C.")
@click.option("-n", "--lines", type=click.IntRange(0), help="Only this many of the last lines.")
@click.option("--bundle", type=click.Path(dir_okay=False), help="Write all logs and state, redacted, to this .tar.gz.")
def command(target: "options.Target", service: str | None, follow: bool, lines: int | None, bundle: str | None) -> None:
    """Print a service's or a node's log; without a name, the end of each."""
    from devenv.workflows import load, logs

    assembly = load.existing(target)
    if bundle:
        from pathlib import Path

        from devenv.workflows.bundle import write

        write(assembly, Path(bundle))
    elif service is None:
        for name in assembly.provider.logs():
            click.secho(f"==> {name} <==", bold=True)
            click.echo(logs.read(assembly, name, 10 if lines is None else lines))
    elif follow:
        for text in logs.follow(assembly, service, lines):
            click.echo(text, nl=False)
    else:
        click.echo(logs.read(assembly, service, lines), nl=False)
