"""What the samplers and the references see of a model: fast densities, held to its plain one."""
