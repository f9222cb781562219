"""What the pages' tests show."""

from tests.model.by_hand import town

TOKEN = "open%sesame"
MARKUP = "<img src=x onerror=alert(1)>"
LOOKS_S = (20_000, 43_210.5, 70_000)
CROWDED = {
    "extends": "manhattan-scarce",
    "demand": {"requests_per_day": 1500},
    "fleet": {"vehicles": 30},
    "decisions": {"keep_requests": True, "request_slots": 3},
}
ONE_RIDE = town([(0, 10), ((-5, -5), 10)], [(0, 0, 16), (900, (0, 19), 0)], [(16, 1)], area=None)
# Within one hour of the clock, the streets' times keep their proportions.
STREETS_HOUR = {
    "extends": "manhattan-streets",
    "horizon": {"start_s": 18_000, "end_s": 20_400},
    "demand": {"requests_per_day": 1500},
    "fleet": {"vehicles": 20},
}
POOLED_HOUR = STREETS_HOUR | {
    "demand": {
        "requests_per_day": 3000,
        "max_delay_s": 900,
        "party_shares": [0.7, 0.3],
        "patience_s": {"low": 100, "high": 600},
    },
    "fleet": {"vehicles": 12, "seats": 4, "boarding_s": 20},
    "prices": {
        "pooling_discount": 0.2,
        "per_wait_min": 0.2,
        "per_lost_request": 5,
        "energy_left_per_kwh": 0.2,
    },
}
MARKET_HOUR = POOLED_HOUR | {
    "travel": {"noise": 0.4},
    "demand": {
        "requests_per_day": 4000,
        "max_delay_s": 600,
        "party_shares": [0.7, 0.3],
        "willingness": {"median": 1.3, "spread": 0.4},
        "bookings": {"share": 0.3, "lead_s": {"low": 900, "high": 1500}, "release_s": 300},
    },
    "fleet": {"vehicles": 25, "seats": 4},
    "decisions": {"reassign": True, "fare_factors": {"low": 0.5, "high": 3}},
}
