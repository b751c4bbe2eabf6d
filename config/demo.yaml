# The whole workflow on drawn scenes, with a small untrained network. It needs no download.
name: demo
generated: {seed: 0, images_per_class: 30, scenes: 150}
precision: float32 # the same features on every processor, apart from rounding

experiments:
  - {dataset: wikipedia, features: [published]}
  - {dataset: pascal50s, features: [classic]}
  - {dataset: flickr30k, features: [classic]}

datasets:
  pascal50s: {shards: 2}
  flickr30k: {shards: 2}

features:
  classic:
    images: {model: "generated:resnet"}
    regions: {model: "generated:resnet", size: 128}
    phrases: {word_dimensions: 16, components: 2, dimensions: 32}
    localizer: {embedding: 32, batch_images: 5}

retrieval:
  seeds: [0, 1]
