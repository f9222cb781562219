#!/bin/sh
# Plays one episode over HTTP with curl and jq, and prints its reward.
#   sh examples/controller.sh [URL] [SCENARIO as JSON] [SEED]
# The server's dispatcher assigns the requests. At each clock tick, this sends every idle vehicle
# with under 8 kWh to the closest station.
set -eu
url=${1:-http://127.0.0.1:8000}
scenario=${2:-'"manhattan-100"'}
seed=${3:-1}

# Numbered calls are safe to retry. The token goes in on standard input, where `ps` cannot see it.
call() {
    printf 'Authorization: Bearer %s' "${OPENHAIL_TOKEN:-none}" |
        curl --silent --show-error --fail-with-body --retry 5 --retry-connrefused --header @- \
            --header "Content-Type: application/json" "$@"
}

policy='
  .number as $number | .observation as {$V, $chargers}
  | [$chargers.capacity | to_entries[] | select(.value > 0) | .key] as $stations
  | def squared_km($a; $b): ($a[0] - $b[0]) * ($a[0] - $b[0]) + ($a[1] - $b[1]) * ($a[1] - $b[1]);
  [ range($V.Q | length) | select($V.type[.] == 0 and $V.Q[.] < 8) | . as $vehicle
    | {$vehicle, charge: true,
       location: ($stations | min_by(squared_km($V.loc[$vehicle]; $chargers.loc[.])))} ]
  | {number: ($number + 1), action: {moves: .}}'

opened=$(call "$url/v1/sessions" --data "{\"scenario\": $scenario, \"dispatcher\": \"nearest\"}") ||
    { echo "$opened" >&2; exit 1; }
session=$url/v1/sessions/$(printf %s "$opened" | jq -r .id)
trap 'call --request DELETE "$session"' EXIT

reply=$(call "$session/reset" --data "{\"seed\": $seed, \"number\": 1}")
while step=$(printf %s "$reply" | jq -ce "select(.terminated | not) | $policy"); do
    reply=$(call "$session/step" --data "$step") || { echo "$reply" >&2; exit 1; }
done
call "$session/summary" | jq .reward
