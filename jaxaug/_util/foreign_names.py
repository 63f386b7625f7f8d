"""What to write in place of a name of torchvision or Albumentations that jaxaug does not have."""

_OURS = {
    "AdditiveNoise MultiplicativeNoise ISONoise ShotNoise GaussNoise": "GaussianNoise",
    "AtLeastOneBBoxRandomCrop BBoxSafeRandomCrop RandomSizedBBoxSafeCrop": "RandomBoxCrop",
    "RandomIoUCrop": "RandomBoxCrop",
    "AutoAugmentPolicy": "AutoAugment('imagenet')",
    "AutoContrast": "RandomAutocontrast",
    "BasicTransform DualTransform": "GeometricTransform",
    "BboxParams KeypointParams ConvertBoundingBoxFormat": "Targets",
    "ClampBoundingBoxes ClampKeyPoints SetClampingMode": "Targets",
    "SanitizeBoundingBoxes SanitizeKeyPoints": "Targets",
    "ChannelDropout": "ChannelDrop",
    "Compose BaseCompose ReplayCompose Sequential": "Chain",
    "ConvertImageDtype ToDtype ToFloat ToTensor": "ByteToFloat",
    "CropNonEmptyMaskIfExists": "RandomMaskCrop",
    "D4 SquareSymmetry RandomRotate90": "Rotate90",
    "ElasticTransform": "ElasticField",
    "Equalize": "RandomEqualize",
    "Erasing": "RandomErasing",
    "GridElasticDeform PiecewiseAffine ThinPlateSpline": "Warp",
    "ImageCompression": "JPEG",
    "ImageOnlyTransform LinearTransformation": "ColorTransform",
    "InterpolationMode": "Resize(..., interpolation='bilinear')",
    "InvertImg": "RandomInvert",
    "Lambda": "Layer",
    "LongestMaxSize": "Resize(size, mode='fit')",
    "NoOp": "Identity",
    "OneOrOther RandomChoice": "OneOf",
    "Posterize": "RandomPosterize",
    "RandomChannelPermutation": "ChannelShuffle(p=1)",
    "RandomGridShuffle": "GridShuffle",
    "RandomHorizontalFlip": "HorizontalFlip",
    "RandomResize RandomShortestSize RandomScale": "RandomScaleCrop",
    "RandomRotation SafeRotate": "Rotate",
    "RandomSizedCrop": "RandomResizedCrop",
    "RandomSolarize": "Solarize",
    "RandomVerticalFlip": "VerticalFlip",
    "ShiftScaleRotate": "Affine",
    "SmallestMaxSize": "Resize(size, mode='cover')",
    "ToGray": "RandomGrayscale",
    "ToPILImage": "grid",
    "UniformTemporalSubsample": "data.load(..., frames=)",
    "UnsharpMask": "Sharpen",
}
_NEAREST = {name: ours for names, ours in _OURS.items() for name in names.split()}
_NEEDLESS = {"PILToTensor", "RGB", "ToImage", "ToPureTensor", "ToRGB", "ToTensor3D", "ToTensorV2"}
_NO_EQUAL = """
    AdvancedBlur CenterCrop3D ChromaticAberration CoarseDropout3D ConstrainedCoarseDropout
    CropAndPad CubicSymmetry Defocus Emboss FDA FancyPCA FrequencyMasking FromFloat GlassBlur
    GridDropout HEStain HistogramMatching Illumination MaskDropout Morphological OverlayElements
    Pad3D PadIfNeeded3D PixelDistributionAdaptation PixelDropout PlanckianJitter
    PlasmaBrightnessContrast PlasmaShadow RandomCrop3D RandomCropFromBorders RandomCropNearBBox
    RandomFog RandomGravel RandomRain RandomShadow RandomSnow RandomSunFlare RandomToneCurve
    RingingOvershoot SaltAndPepper SelectiveChannelTransform Spatter Superpixels TextImage
    TimeMasking TimeReverse ToSepia Transform3D XYMasking ZoomBlur
"""
_LACKING = set(_NO_EQUAL.split())


def advice_on(name: object) -> str | None:
    """None for a name that is neither library's."""
    if name in _NEAREST:
        hint = f"The nearest is jaxaug.{_NEAREST[str(name)]}, whose arguments may differ."
    elif name in _NEEDLESS:
        hint = "Leave it out: images are plain arrays, with the channels last."
    elif name in _LACKING:
        hint = "It has no equal here, but you can write your own transform."
    else:
        return None
    return f"{hint} To port a pipeline with the same distribution, call jaxaug.convert(pipeline)."
