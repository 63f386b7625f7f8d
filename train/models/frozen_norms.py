"""Makes chosen BatchNorm layers use their stored statistics in training, in each library."""

import contextlib
import functools
import inspect
from collections.abc import Callable
from typing import Any

import flax.linen as nn

from jaxaug.train.models.model import Layers, dotted


def in_linen(frozen: Layers) -> contextlib.AbstractContextManager[Any]:
    def intercept(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        module = context.module
        is_norm = isinstance(module, nn.BatchNorm) and context.method_name == "__call__"
        if not (is_norm and dotted(module.path) in frozen):
            return call(*args, **kwargs)
        # Flax refuses the setting in both places. This module is a copy, made for one `apply`.
        object.__setattr__(module, "use_running_average", True)
        return call(*args[:1], **{k: x for k, x in kwargs.items() if k != "use_running_average"})

    return nn.intercept_methods(intercept) if frozen else contextlib.nullcontext()


def in_haiku(frozen: Layers) -> contextlib.AbstractContextManager[Any]:
    import haiku as hk

    def intercept(call: Callable[..., Any], args: Any, kwargs: Any, context: Any) -> Any:
        module = context.module
        is_norm = isinstance(module, hk.BatchNorm) and context.method_name == "__call__"
        if not (is_norm and dotted([module.module_name]) in frozen):
            return call(*args, **kwargs)
        given = inspect.signature(context.orig_method).bind(*args, **kwargs)
        given.arguments["is_training"] = False
        return call(*given.args, **given.kwargs)

    return hk.intercept_methods(intercept) if frozen else contextlib.nullcontext()


def in_nnx(frozen: Layers, model: Any, nnx: Any) -> None:
    """Changes `model` in place."""
    for path, module in nnx.iter_graph(model) if frozen else ():
        if type(module) is nnx.BatchNorm and dotted(path) in frozen:
            object.__setattr__(module, "__class__", _frozen_nnx_norm(nnx))


@functools.cache
def _frozen_nnx_norm(nnx: Any) -> type:
    class FrozenBatchNorm(nnx.BatchNorm):
        """Setting the attribute would not do: an argument of the call overrides it."""

        def __call__(self, x: Any, use_running_average: Any = None, **options: Any) -> Any:
            return super().__call__(x, True, **options)

    return FrozenBatchNorm
