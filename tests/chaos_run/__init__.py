"""The parts of the chaos run. Start it with tests/chaos.py."""
