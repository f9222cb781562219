"""What a controller may know of a scenario: its zones, its travel times and its usual demand."""
