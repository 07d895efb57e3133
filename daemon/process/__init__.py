"""Child processes, the watchdog, logs and alarms."""
