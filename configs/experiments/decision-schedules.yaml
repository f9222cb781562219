version: 1
description: What it costs to decide less often, and to match requests in batches.
scenario: [manhattan-100, manhattan-scarce]
controllers: [nearest, random, planner, ppo]
seeds: {first: 1, count: 10}
vary:
  schedule:
    requests and drop-offs:
    every event:
      decisions: {on_charge_end: true}
    requests only:
      decisions: {on_drop_off: false}
    gap of at most 60 s:
      decisions: {max_gap_s: 60}
    batches every 30 s:
      decisions: &batches
        {on_request: false, on_drop_off: false, clock_s: 30, request_slots: 64, keep_requests: true}
    batches every 60 s:
      decisions: {<<: *batches, clock_s: 60}
    batches every 120 s:
      decisions: {<<: *batches, clock_s: 120}
    batches every 300 s:
      decisions: {<<: *batches, clock_s: 300}
