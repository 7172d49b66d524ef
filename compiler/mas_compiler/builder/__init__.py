"""The Python front end: functions and classes, traced once into the IR."""
