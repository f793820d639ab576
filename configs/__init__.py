"""One file per experiment. `eq.get_config(NAME)` loads one."""
