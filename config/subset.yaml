# Real data at a size that two cores finish. The Flickr30K figures are not the full benchmark's.
name: subset
batch_size: 4
precision: float32 # the same features on every processor, apart from rounding

experiments:
  - {dataset: wikipedia, features: [published]}
  - {dataset: pascal50s, features: [classic, modern, siglip2]}
  - {dataset: pascal_sentences, features: [modern]}
  - {dataset: flickr30k, features: [classic, modern]}

datasets:
  flickr30k:
    subset: {train: 1500, val: 247, test: 285}
    rescale_images: true
  flickr30k_captions: # runs only when named
    subset: {train: 100, test: 285}

retrieval:
  extra_captions: 4
  image_specificity: if_installed

localization:
  seeds: [0, 1, 2]
  ablations:
    classic:
      plain_loss: {margin: 0, geometry: false}
