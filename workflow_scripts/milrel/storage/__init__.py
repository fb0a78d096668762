"""The files under `results`, through which the stages meet."""
