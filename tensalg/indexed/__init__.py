"""The index normal form: exact tensors whose sizes may be symbols.

An expression is a sum of terms. A term is a scalar coefficient times a product of atoms with
labelled modes, summed over the labels that are not modes of the result.
"""
