from engine.conftest import db, engine, flow, world  # noqa: F401
