"""The built-in models with few blocks, since compiling takes a time in proportion to them."""

from jaxaug.train.models import resnet, vit

RESNETS = {
    "resnet_small": resnet.LAYOUTS["resnet_small"]._replace(depths=(1,)),
    "resnet18": resnet.LAYOUTS["resnet18"]._replace(depths=(1, 1, 1, 1)),  # Haiku's needs four
    "resnet50": resnet.LAYOUTS["resnet50"]._replace(depths=(1, 1)),
}
VITS = {name: layout._replace(depth=1) for name, layout in vit.LAYOUTS.items()}
IN_A_PROCESS = "import small_models as x; x.resnet.LAYOUTS.update(x.RESNETS)"
