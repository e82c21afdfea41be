"""NN-LIFT, one step in each module.

`estimator` checks arguments, `inputs` standardises the data and `training` runs the steps:
`directions` with `joint_fit` (1 to 3), `biases` (4), `output_layer` (5) and `polish` (6).
The steps see only standardised inputs Z and labels y of mean 0 and variance 1.
"""
