"""The station: measuring lines, archive, event log, job queue and workers."""
