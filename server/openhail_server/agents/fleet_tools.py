"""The ride-hailing tools' arguments, and the rules as an agent reads them."""

from typing import Annotated, Any, Literal, NotRequired

from pydantic import Field, TypeAdapter
from typing_extensions import TypedDict

from openhail_core.scenario.clock import QUARTER_S, clock_text
from openhail_core.scenario.settings import Scenario
from openhail_server.agents.episodes import Json
from openhail_server.fleet.calls import FAIL_FAST, Whole, strict


@strict
class GetSituation(TypedDict):
    """Show the time, the totals, the fleet, each location with its recent demand, and the
    vehicles lowest on charge."""


@strict
class ListVehicles(TypedDict, total=False):
    """List vehicles, lowest on charge first."""

    activity: Literal["idle", "to_pickup", "carrying", "moving", "queued", "charging"] | None
    location: Whole | None
    """Only those for which this location is the nearest."""
    limit: Annotated[int, Field(ge=1, le=200)]
    """How many to show; 30 if left out."""
    offset: Whole
    """How many to skip."""


@strict
class Order(TypedDict):
    to: Whole
    """The location to drive to."""
    charge: NotRequired[bool | None]
    """Charge there."""
    vehicles: NotRequired[Annotated[list[Whole], Field(max_length=2000), FAIL_FAST] | None]
    """The vehicles to send. Give this or `count`."""
    count: NotRequired[Whole | None]
    """Send this many idle vehicles: the emptiest if they are to charge, else the nearest."""
    from_location: NotRequired[Whole | None]
    """With `count`, take them only from this location."""


@strict
class GiveOrders(TypedDict):
    """Send vehicles to locations, to wait or to charge. They set off at the next advance."""

    orders: Annotated[list[Order], Field(max_length=500), FAIL_FAST]


@strict
class Advance(TypedDict, total=False):
    """Carry out the orders, let the dispatcher serve requests until the next clock epoch, and
    show the reward earned and the new situation."""

    epochs: Annotated[int, Field(ge=1, le=1000)]
    """How many epochs to go on for; 1 if left out."""
    fare_factor: float | None
    """Only if the instructions say that you set prices: multiplies all fares from now on."""


ARGUMENTS: dict[str, TypeAdapter[Any]] = {
    "get_situation": TypeAdapter(GetSituation),
    "list_vehicles": TypeAdapter(ListVehicles),
    "give_orders": TypeAdapter(GiveOrders),
    "advance": TypeAdapter(Advance),
}
_EXAMPLES = {"give_orders": {"orders": [{"count": 3, "to": 0}]}, "advance": {"epochs": 1}}


def tool_definitions() -> list[Json]:
    tools = []
    for name, arguments in ARGUMENTS.items():
        schema = arguments.json_schema()
        # Several model providers refuse schemas with references.
        if order := schema.pop("$defs", {}).get("Order"):
            schema["properties"]["orders"]["items"] = order
        description = " ".join(schema.pop("description").split())
        schema["examples"] = [_EXAMPLES.get(name, {})]
        tools.append({"name": name, "description": description, "input_schema": schema})
    return tools


def period_s(scenario: Scenario) -> float:
    """Return the time between an agent's turns. A scenario with no clock gets a quarter-hour."""
    return scenario.decisions.clock_s or QUARTER_S


def _dispatch_rules(scenario: Scenario, dispatcher: str) -> str:
    demand, seats = scenario.demand, scenario.layout.seats
    chosen = "can pick it up first, even one that is moving or charging"
    if dispatcher == "insertion":
        chosen = (
            "it adds the least driving to, except one that is sent to charge and at most half full"
        )
    rules = [
        f"A dispatcher gives each request to the vehicle that {chosen}.",
        "The request is lost if no vehicle with enough energy can arrive within "
        f"{demand.max_wait_s:g} s.",
    ]
    if scenario.pools:
        rules.append(
            f"Riders share vehicles of up to {seats.max():g} seats, and arrive at most "
            f"{demand.max_delay_s:g} s later than by a direct drive. A vehicle with riders follows "
            "your order after its last stop, unless it gets a new rider first."
        )
    if demand.patience_s:
        rules.append("Riders who lose patience before their pickup cancel, and pay nothing.")
    if demand.booking_terms:
        rules.append("Some riders book ahead, and their wait counts from the time that they want.")
    if scenario.has_traffic:
        rules.append("Traffic varies, so a vehicle may come later than planned.")
    sent, or_else = "sends the vehicle to the nearest location", "or to"
    if scenario.decisions.kerbside:
        sent, or_else = "leaves the vehicle where it is", "or sends it to"
    charger = {"nearest": "the nearest charger", "insertion": "a charger"}.get(dispatcher)
    low = f", {or_else} {charger} if it is down to 20%" if charger else ""
    return " ".join([*rules, f"After a ride, the dispatcher {sent}{low}."])


def _further_prices(scenario: Scenario) -> str:
    prices = scenario.prices
    priced = {
        "A shared ride pays {:.0%} less.": prices.pooling_discount * scenario.pools,
        "Each minute that a rider waits costs {:g}.": prices.per_wait_min,
        "A lost request costs {:g}.": prices.per_lost_request,
        "A lost booking costs {:g} instead.": prices.per_lost_booking,
        "Each minute that a rider is late costs {:g}.": prices.per_late_min,
        "At the end, each kWh that the fleet has gained or lost counts {:g}.": (
            prices.energy_left_per_kwh
        ),
    }
    told = [text.format(price) for text, price in priced.items() if price]
    if not told:
        return "Lost requests and the energy left at the end have no price."
    return " ".join([*told, "Nothing else has a price."])


def _pricing_rules(scenario: Scenario) -> str:
    if not (span := scenario.decisions.fare_factors):
        return ""
    return (
        f" You set prices: advance also takes a fare_factor from {span.low:g} to {span.high:g}, "
        "which multiplies all fares until you change it. The higher it is, the fewer riders ask."
    )


def instructions(scenario: Scenario, dispatcher: str) -> str:
    prices, horizon, layout = scenario.prices, scenario.horizon, scenario.layout
    speed = "along streets, on average " * scenario.travel.streets
    return f"""\
You manage {scenario.fleet.vehicles} electric ride-hailing vehicles for \
{(horizon.end_s - horizon.start_s) / 3600:g} hours from {clock_text(horizon.start_s)}. Earn as \
much as you can.

{_dispatch_rules(scenario, dispatcher)} Every {period_s(scenario) / 60:g} minutes, you may send \
vehicles to any of the {len(layout.posts)} locations, to wait there or, where there are posts, to \
charge. Vehicles queue when all posts are taken.

REWARD
A ride earns {prices.base_fare:g} plus {prices.fare_per_km:g} per km. Every km driven costs \
{prices.cost_per_km:g}, and electricity costs the situation's cost_per_kwh. \
{_further_prices(scenario)} Vehicles drive {speed}at the situation's speed_kmh, \
and use about {layout.consumption_kwh_per_km.mean():.2g} kWh per km of a \
{layout.battery_kwh.mean():.3g} kWh battery.

TOOLS
- get_situation(): totals, the fleet, the locations and the vehicles lowest on charge. Tables have \
"columns" and "rows". "requests" and "lost" count the last hour's requests by nearest location.
- list_vehicles(activity, location, limit, offset): more vehicles.
- give_orders(orders): for example [{{"vehicles": [3, 7], "to": 2, "charge": true}}, \
{{"count": 5, "from_location": 1, "to": 0}}]. A vehicle's later order replaces its earlier one. \
One that could not reach its location and then a post is refused; the others stand.
- advance(epochs): carries out the orders and moves time on. Only this tool earns a reward. The \
episode is over when it gives "done": true.{_pricing_rules(scenario)}
"""
