"""What runs on Ray. Only the settings that name a cluster import it, so one machine never needs Ray."""
