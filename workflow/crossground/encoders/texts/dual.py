"""A dual encoder's text tower, as unit vectors in the space it shares with its image tower."""

from crossground.specs.part_settings import PretrainedSettings
from crossground.specs.parts import Cost, EncoderPart

PART = EncoderPart(
    role="texts",
    name="dual",
    code="crossground.encoders.texts.dual_tower:DualTexts",
    onnx_code="crossground.encoders.onnx.texts:OnnxTexts",
    onnx_file="crossground.encoders.onnx_files:dual_texts",
    label="Dual encoder",
    summary="The text tower of a dual encoder. Long texts are split into chunks and averaged.",
    settings=PretrainedSettings,
    network="transformer",
    space="dual",
    exportable=True,
    cost=Cost(0.15, 0.003, 0),
    place=2,
)
