import pymc as pm
from settings_next_door import SD

with pm.Model() as model:
    pm.Normal("a", 0, SD)
