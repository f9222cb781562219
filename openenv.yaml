spec_version: 1
name: rail_ops
version: 0.1.0
runtime: fastapi
app: openhail_server.asgi:app
port: 8000
validation:
  reward:
    range: [0.0, 1.0]
    oracle_tolerance: 0.0
    floor_margin: 0.1
  resources:
    cpu: 1.0
    memory_mb: 1024
    disk_mb: 2048
    episode_timeout_s: 3600.0
  capabilities:
    verifier:
      kind: reward_channel
    task_api: true
    declared_tools: [get_situation, check_plan, submit_plan]
    declared_task_count: {train: 159, eval: 45}
  types:
    tags: [rail, scheduling, tool-use]
