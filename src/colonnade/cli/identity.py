"""Commands for a party's identity and the cards that it trusts."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from colonnade.cli import options
from colonnade.cli.options import option
from colonnade.errors import InputError
from colonnade.report.results import Costs

if TYPE_CHECKING:
    from colonnade.api.identity import OwnCard, PartnerCard

commands = typer.Typer()

Name = Annotated[str, typer.Argument(metavar="NAME", help="The party's name, such as telco.")]
Days = Annotated[
    int | None, option("N", "How long a self-signed certificate lasts.  [default: 730]", "--days")
]
Certificate = Annotated[
    Path | None, option("FILE", "A certificate from your own authority, in PEM.", "--certificate")
]
Key = Annotated[Path | None, option("FILE", "That certificate's private key, in PEM.", "--key")]
Authority = Annotated[
    Path | None, option("FILE", "The authority's certificates, up to the root, in PEM.", "--ca")
]
Host = Annotated[
    str | None,
    option(
        "DNS_NAME",
        "The name in that certificate that partners pin.  [default: its first]",
        "--host",
    ),
]
_CHANGES = {
    "added": "You now trust {}.",
    "unchanged": "You already trust this card of {}.",
    "renewed": "You now trust {}'s renewed card in place of its earlier one.",
    "replaced": "You now trust this card of {} in place of the earlier one.",
    "reinstated": "You trust {} again.",
}


@commands.command()
def init(
    context: typer.Context,
    name: Name,
    days: Days = None,
    certificate: Certificate = None,
    key: Key = None,
    ca: Authority = None,
    host: Host = None,
    home: options.Home = None,
    as_json: options.Json = False,
) -> None:
    """Make your keys, and a public card to send to partners."""
    from colonnade.api import identity

    own = identity.init(
        name, home=home, days=days, certificate=certificate, key=key, ca=ca, host=host
    )
    advice = "Send the card to your partners, and tell them its fingerprint by another route."
    _finish(context, _facts(own), f"Made the identity of {own.name}.", *_details(own), advice)


@commands.command()
def trust(
    context: typer.Context,
    card: Annotated[
        Path | None,
        typer.Argument(metavar="[CARD]", help="A partner's card. Without one, list the cards."),
    ] = None,
    fingerprint: Annotated[
        str | None, option("DIGITS", "Refuse the card unless it has this fingerprint.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Accept a new identity under a name that you know.")
    ] = False,
    reinstate: Annotated[
        bool, typer.Option("--reinstate", help="Accept a card that you revoked.")
    ] = False,
    home: options.Home = None,
    as_json: options.Json = False,
) -> None:
    """Pin a partner's card, or list those that you have."""
    from colonnade.api import identity

    if card is None:
        if fingerprint is not None or replace or reinstate:
            raise InputError("Name the card's file, as in `colonnade trust bank.card`.")
        own, cards = identity.own_card(home=home), identity.partner_cards(home=home)
        facts = {"own": own and _facts(own), "cards": [_facts(each) for each in cards]}
        _finish(context, facts, *_listing(own, cards))
        return
    pinned = identity.trust(
        card, home=home, fingerprint=fingerprint, replace=replace, reinstate=reinstate
    )
    lines = [_CHANGES[str(pinned.change)].format(pinned.name), *_details(pinned)]
    if fingerprint is None and pinned.change in ("added", "replaced"):
        lines.append(f"Confirm the fingerprint with {pinned.name} by another route than the card.")
    _finish(context, _facts(pinned), *lines)


@commands.command()
def revoke(
    context: typer.Context, name: Name, home: options.Home = None, as_json: options.Json = False
) -> None:
    """Stop trusting a partner. A running server follows at once."""
    from colonnade.api import identity

    card = identity.revoke(name, home=home)
    _finish(context, _facts(card), f"Revoked {card.name}'s card, {card.fingerprint}.")


@commands.command()
def renew(
    context: typer.Context,
    days: Days = None,
    certificate: Certificate = None,
    key: Key = None,
    ca: Authority = None,
    host: Host = None,
    home: options.Home = None,
    as_json: options.Json = False,
) -> None:
    """Replace your certificate and its key. A running server follows at once."""
    from colonnade.api import identity

    own = identity.renew(home=home, days=days, certificate=certificate, key=key, ca=ca, host=host)
    if own.changed:
        advice = "Send the new card to your partners: connections fail until they trust it."
    else:
        advice = "Your card is unchanged, so your partners need do nothing."
    _finish(context, _facts(own), f"Renewed {own.name}'s certificate.", *_details(own), advice)


def _finish(context: typer.Context, facts: dict[str, Any], *lines: str) -> None:
    context.obj.say("\n".join(lines))
    context.obj.emit(facts | asdict(Costs()))


def _facts(card: "OwnCard | PartnerCard") -> dict[str, Any]:
    facts = asdict(card) | {"expires": card.expires.isoformat()}
    return {key: str(value) if isinstance(value, Path) else value for key, value in facts.items()}


def _details(card: "OwnCard | PartnerCard") -> list[str]:
    details = {
        "Card": getattr(card, "path", None),
        "Fingerprint": card.fingerprint,
        "Expires": card.expires.date(),
        "Issued to": card.host and f"{card.host}, by the authority in the card",
    }
    return [f"  {label:<11}  {value}" for label, value in details.items() if value]


def _listing(own: "OwnCard | None", cards: "list[PartnerCard]") -> list[str]:
    lines = [f"You are {own.name}.", *_details(own)] if own else ["You have no identity here yet."]
    if not cards:
        return [*lines, "You trust nobody yet. Run `colonnade trust CARD` on a partner's card."]
    width = max(len(name) for name in ("Partner", *(card.name for card in cards)))
    rows = [("Partner", "Status", "Expires", "Fingerprint")]
    rows += [(c.name, c.status, str(c.expires.date()), c.fingerprint) for c in cards]
    return [*lines, "", *(f"{a:<{width}}  {b:<7}  {c:<10}  {d}" for a, b, c, d in rows)]
