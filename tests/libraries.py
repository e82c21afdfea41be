"""The array libraries under test: array-api-strict, or those that the environment names.

A name may carry a device, as in TENSALG_TEST_LIBRARIES=torch:cuda,cupy.
"""

import functools
import importlib
import os

import array_api_compat
import numpy as np

# NumPy cannot read this device's arrays, so a stray conversion fails as it would on a GPU.
LIBRARIES = os.environ.get("TENSALG_TEST_LIBRARIES", "array_api_strict:device1").split(",")


@functools.cache
def namespace(library):
    name, _, device = library.partition(":")
    xp = importlib.import_module(name)
    if name == "jax":
        xp.config.update("jax_enable_x64", True)
        return xp.numpy, xp.devices(device or None)[0]
    return xp, (getattr(xp, "Device", str)(device) if device else None)


def upload(library, array):
    xp, device = namespace(library)
    return xp.asarray(np.array(array), **({"device": device} if device else {}))


def is_native(library, array):
    sample = upload(library, [0.0])
    same_device = array_api_compat.device(array) == array_api_compat.device(sample)
    return type(array) is type(sample) and same_device
