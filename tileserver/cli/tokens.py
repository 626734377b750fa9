"""Commands for the tokens that HTTP takes."""

from typing import Annotated, Literal

import typer

from .opening import the_store
from .reporting import print_rows

token = typer.Typer()
Name = Annotated[str, typer.Argument(help="Who holds it, as the history will show.", show_default=False)]


@token.callback(invoke_without_command=True)
def owner(context: typer.Context) -> None:
    """Print the owner's token, or add, list and revoke others. The owner's may do everything over HTTP."""
    if not context.invoked_subcommand:
        from ..access import write_token

        with the_store() as store:
            print(write_token(store))


@token.command()
def add(
    name: Name,
    role: Annotated[
        Literal["read", "review", "write"], typer.Option(help="Each may do all that those before it may.")
    ] = "read",
) -> None:
    """Make a token, and print it. It cannot be shown again."""
    from ...db.tokens import Role
    from ..access import issue

    with the_store() as store:
        print(issue(store, name, Role(role)))


@token.command("list")
def list_tokens() -> None:
    """List the tokens' names and roles."""
    from ...db import tokens

    with the_store() as store, store.engine.connect() as connection:
        named = [row._asdict() | {"created": row.created.date()} for row in tokens.named(connection)]
    print_rows({"role": 6, "created": 10, "name": 0}, [tokens.OWNER._asdict() | {"created": None}, *named])


@token.command()
def revoke(name: Name) -> None:
    """Make a token stop working. Every server refuses its next request."""
    from .. import access

    with the_store() as store:
        access.revoke(store, name)
    print(f"{name}: revoked")
