"""The dashboard, its HTTP API and the metrics. It runs as a child process of the station.

A request passes `guard`, and Litestar then routes it to `pages`, `api`, `actions` or `metrics`.
They read the station's database and its index, and send commands as any other client does.
"""
