"""The keys that a scenario's other settings leave without effect."""

import warnings
from operator import attrgetter

from openhail_core.scenario.settings import Scenario


def _keys(section: str, names: str) -> list[str]:
    return [f"{section}.{name}" for name in names.split()]


# A key that is set, and the keys whose place it then takes.
REPLACES = {
    "travel.speed_kmh_by_time": ["fleet.speed_kmh"],
    "prices.cost_per_kwh_by_time": ["prices.cost_per_kwh"],
    "demand.requests": ["demand.requests_per_day"],
    "demand.replay_day": _keys("demand", "requests_per_day weekday"),
    "infrastructure.position_km": _keys(
        "infrastructure", "locations charging_sites posts_per_site seed"
    ),
    "infrastructure.stations": _keys("infrastructure", "charging_sites posts_per_site"),
}
# The keys of the fleet that a type of vehicle may set for itself.
TYPES_OWN = ("battery_kwh", "charge_kw", "consumption_kwh_per_km", "seats")
_OF_POSTS = [
    "fleet.charge_kw",
    "decisions.on_charge_end",
    *_keys("charging", "target_soc taper_from_soc taper_end_share"),
    *_keys("infrastructure", "power_kw site_limit_kw random_outages"),
    *_keys("prices", "cost_per_kwh cost_per_kwh_by_time"),
]

# Whether it applies, the keys that it leaves idle, and the words that follow "has no effect".
_Rule = tuple[object, list[str], str]


def idle_keys(scenario: Scenario) -> dict[str, str]:
    """Return each such key, with the words that follow "has no effect"."""
    rules = _out_of_place(scenario) + _overruled(scenario)
    return {key: why for applies, keys, why in reversed(rules) if applies for key in keys}


def warn_of_idle_keys(scenario: Scenario) -> None:
    """Warn of keys that the scenario gives, but that belong to another kind of scenario."""
    for applies, keys, why in _out_of_place(scenario):
        given = [key for key in keys if attrgetter(key)(scenario) != attrgetter(key)(Scenario())]
        if applies and given:
            has = "has" if len(given) == 1 else "have"
            warnings.warn(f"{', '.join(given)} {has} no effect {why}.", stacklevel=3)


def _out_of_place(scenario: Scenario) -> list[_Rule]:
    streets, demand = scenario.travel.streets, scenario.demand
    return [
        (
            streets,
            ["fleet.speed_kmh", *_keys("travel", "detour_factor grid_angle_deg speed_kmh_by_time")],
            "on streets. To change the streets' times, use travel.time_factor_by_time",
        ),
        (not streets, ["travel.time_factor_by_time"], "without travel.streets"),
        (
            not scenario.pools,
            ["demand.max_delay_s", "prices.pooling_discount"],
            "without fleet.seats",
        ),
        (not scenario.has_stops, ["fleet.max_stops"], "without fleet.seats"),
        (not demand.booking_terms, ["prices.per_lost_booking"], "without demand.bookings"),
        (not scenario.has_traffic, ["prices.per_late_min"], "without travel.noise"),
        (
            demand.requests or demand.replay_day,
            ["demand.volume_noise"],
            "on given or replayed requests",
        ),
    ]


def _overruled(scenario: Scenario) -> list[_Rule]:
    demand, sites, curve = scenario.demand, scenario.infrastructure, scenario.charging
    given, types = demand.requests, scenario.fleet.types
    # Surges are drawn from the city's pattern, at the usual volume.
    replaces: dict[str, list[str]] = REPLACES | (
        {"demand.requests": []} if demand.has_surges else {}
    )
    drawn_posts = sites.stations or sites.charging_sites * sites.posts_per_site
    uniform = _keys("demand", "uniform_times uniform_origins uniform_destinations")
    rules: list[_Rule] = [
        (attrgetter(key)(scenario), weaker, f"where {key} is set. Vary that instead")
        for key, weaker in replaces.items()
    ]
    rules += [
        (
            types and all(getattr(kind, name) is not None for kind in types),
            [f"fleet.{name}"],
            "where each of fleet.types has its own. Vary fleet.types instead",
        )
        for name in TYPES_OWN
    ]
    return [
        *rules,
        (True, ["description"], "on an episode"),
        (given, uniform, "on given requests"),
        (given and not demand.has_surges, ["demand.weekday"], "on given requests"),
        (
            (demand.replay_day or (given and given.party)) and not demand.has_surges,
            ["demand.party_shares"],
            "where the requests have parties of their own",
        ),
        (
            given and given.patience_s and not demand.has_surges,
            ["demand.patience_s"],
            "where the requests have a patience of their own",
        ),
        (not any(sites.posts if sites.posts else [drawn_posts]), _OF_POSTS, "without posts"),
        (not sites.charging_sites, ["infrastructure.posts_per_site"], "without charging sites"),
        (not sites.posts_per_site, ["infrastructure.charging_sites"], "without posts at a site"),
        (
            curve.taper_from_soc >= curve.target_soc,
            _keys("charging", "taper_end_share taper_from_soc"),
            "unless charging.taper_from_soc is below charging.target_soc",
        ),
        (
            curve.taper_end_share == 1,
            ["charging.taper_from_soc"],
            "where charging.taper_end_share is 1",
        ),
    ]
