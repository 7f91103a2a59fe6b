"""All use of Prefect: its server, flows, work pools, workers and schedules."""
