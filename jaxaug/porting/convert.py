"""`jaxaug.convert`."""

from typing import Any

from jaxaug.core.targets import Targets
from jaxaug.errors import InputError, InputTypeError
from jaxaug.porting.albumentations.steps import converted
from jaxaug.porting.port import Port, Steps, call, in_order
from jaxaug.porting.torchvision.steps import in_turn
from jaxaug.transforms.compose import Chain


def convert(pipeline: Any) -> Chain:
    """Gives the `Chain` with the distribution of a torchvision or Albumentations pipeline.

    Printed, it is code that you can paste. All steps that have no equal are refused in one error.
    docs/migrating.md lists the steps that it takes, and the small differences that remain.

    Args:
        pipeline: a transform of torchvision (v1 or v2) or of Albumentations 2, such as a
            `Compose`, or a list of them.

    Example:
        >>> import albumentations as A
        >>> print(jaxaug.convert(A.Compose([A.HorizontalFlip(), A.Blur(7)])))
        jaxaug.Chain(jaxaug.HorizontalFlip(), jaxaug.Blur(p=0.5))
    """
    if isinstance(pipeline, type):
        raise InputTypeError(f"convert got the class {pipeline.__name__}. Call it first.")
    port = Port()
    steps = _converted(pipeline, port)
    chain = port.attempt(pipeline, lambda: _chain(steps, port))
    if port.refused:
        raise InputError(
            f"convert has no equal of: {'; '.join(dict.fromkeys(port.refused))}. Take those steps "
            "out or change them, and add your own to the result."
        )
    return chain[0]  # type: ignore[return-value]


def _converted(step: Any, port: Port) -> Steps:
    members = step if isinstance(step, list | tuple) else [step]
    kinds = (kind for member in members for kind in type(member).__mro__)
    if any(kind.__module__.startswith("albumentations.") for kind in kinds):
        return in_order(x for each in members for x in converted(each, port))
    return in_turn(members, port)


def _chain(steps: Steps, port: Port) -> Chain:
    targets = call(Targets, **port.targets)
    return Chain(*steps) if targets == Targets() else Chain(*steps, targets=targets)
