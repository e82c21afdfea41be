"""Forms: how a tensor is stored. Each gives the primitives of `base.Form`."""
