$schema: https://json-schema.org/draft/2020-12/schema
description: The config of crossground, after it is merged over config/config.yaml.
type: object
additionalProperties: false
properties:
  name: &name {type: string, pattern: "^[A-Za-z0-9][A-Za-z0-9_-]*$"}
  data_dir: &optional_path {type: [string, "null"], minLength: 1}
  resources_dir: &path {type: string, minLength: 1}
  feature_store: *optional_path
  max_unpacked_gb: &positive {type: number, exclusiveMinimum: 0}
  generated:
    type: [object, "null"]
    additionalProperties: false
    required: [seed, images_per_class, scenes]
    properties:
      seed: &whole {type: integer, minimum: 0}
      images_per_class: {type: integer, minimum: 6}
      scenes: {type: integer, minimum: 20}
  device: {enum: [auto, cpu, cuda, mps]}
  gpu_partition: *optional_path
  precision: {enum: [auto, float32, bfloat16, float16, int8]}
  batch_size: &count {type: integer, minimum: 1}
  threads: *count
  seed: *whole

  experiments:
    type: array
    minItems: 1
    items:
      type: object
      additionalProperties: false
      required: [dataset, features]
      properties:
        dataset: *name
        features: {type: array, minItems: 1, items: *name}

  datasets:
    type: object
    propertyNames: *name
    additionalProperties:
      type: object
      required: [format]
      properties:
        format: {enum: [wikipedia, pascal50s, pascal_sentences, table, arrays, flickr30k, jsonl, coco]}
      allOf:
        - if: {required: [format], properties: {format: {enum: [wikipedia, pascal50s, pascal_sentences]}}}
          then:
            additionalProperties: false
            properties:
              <<: &retrieval_keys
                format: true
                shards: *count
                seeds: &seeds {type: array, minItems: 1, uniqueItems: true, items: *whole}
                split:
                  type: object
                  additionalProperties: false
                  properties:
                    test: {type: number, exclusiveMinimum: 0, exclusiveMaximum: 1}
                    val: {type: number, minimum: 0, exclusiveMaximum: 1}
                    balanced: &flag {type: boolean}
              path: *optional_path
        - if: {required: [format], properties: {format: {const: table}}}
          then:
            additionalProperties: false
            required: [path]
            properties:
              <<: *retrieval_keys
              path: *path
              image_dir: *path
              columns: &columns
                type: object
                additionalProperties: false
                properties: {id: *path, image: *path, text: *path, label: *path, split: *path}
        - if: {required: [format], properties: {format: {const: arrays}}}
          then:
            additionalProperties: false
            required: [images, texts]
            properties:
              <<: *retrieval_keys
              paired: *flag
              images: &modality
                type: object
                additionalProperties: false
                required: [features, table]
                properties: {features: *path, variable: *path, table: *path, columns: *columns}
              texts: *modality
        - if: {required: [format], properties: {format: {const: flickr30k}}}
          then:
            additionalProperties: false
            properties:
              <<: &localization_keys {format: true, shards: *count, rescale_images: *flag}
              path: *optional_path
              subset:
                type: [object, "null"]
                additionalProperties: false
                required: [train, val, test]
                properties: {train: *count, val: *count, test: *count}
        - if: {required: [format], properties: {format: {const: jsonl}}}
          then:
            additionalProperties: false
            required: [path]
            properties: {<<: *localization_keys, path: *path, image_dir: *path}
        - if: {required: [format], properties: {format: {const: coco}}}
          then:
            additionalProperties: false
            required: [train, val, test]
            properties: {<<: *localization_keys, train: *path, val: *path, test: *path, image_dir: *path}

  features:
    type: object
    propertyNames: *name
    additionalProperties:
      type: object
      additionalProperties: false
      properties:
        images:
          type: object
          additionalProperties: false
          required: [kind, model]
          properties: {kind: {enum: [timm, siglip]}, model: *path}
        texts:
          type: object
          required: [kind]
          properties: {kind: {enum: [lda, siglip, sentence]}}
          if: {properties: {kind: {const: lda}}}
          then:
            additionalProperties: false
            properties: {kind: true, topics: {type: integer, minimum: 2}, passes: *count, prior: *positive}
          else: &just_a_model
            additionalProperties: false
            required: [model]
            properties: {kind: true, model: *path}
        proposals:
          type: [object, "null"]
          required: [kind]
          properties: {kind: {enum: [edgeboxes, file]}}
          if: {properties: {kind: {const: file}}}
          then:
            additionalProperties: false
            required: [file]
            properties: {kind: true, file: *path, count: *count}
          else:
            additionalProperties: false
            properties: {kind: true, count: *count, beta: *positive, edge_model: *optional_path}
        regions:
          type: object
          required: [kind, model]
          properties: {kind: {enum: [roi_pooled, fast_rcnn, owlvit]}}
          allOf:
            - if: {properties: {kind: {const: roi_pooled}}}
              then:
                additionalProperties: false
                properties: {kind: true, model: *path, size: {type: integer, minimum: 32}}
            - if: {properties: {kind: {const: fast_rcnn}}}
              then:
                additionalProperties: false
                properties:
                  {kind: true, model: *path, checkpoint: *optional_path, caffe: *flag, short_side: *count}
            - if: {properties: {kind: {const: owlvit}}}
              then: *just_a_model
        phrases:
          type: object
          required: [kind]
          properties: {kind: {enum: [fisher, owlvit]}}
          if: {properties: {kind: {const: fisher}}}
          then:
            additionalProperties: false
            properties:
              kind: true
              vectors: *optional_path
              vocabulary: *count
              word_dimensions: *count
              components: *count
              dimensions: *count
          else:
            additionalProperties: false
            required: [model]
            properties: {kind: true, model: *path, context_model: *optional_path}
        localizer:
          type: object
          required: [kind]
          properties: {kind: {enum: [linear, contextual]}}
          if: {properties: {kind: {const: linear}}}
          then:
            additionalProperties: false
            properties:
              <<: &training_keys
                kind: true
                optimizer: {enum: [sgd, adam]}
                learning_rate: *positive
                structured_learning_rate: *positive
                weight_decay: &not_negative {type: number, minimum: 0}
                batch_images: *count
                bipartite_epochs: *whole
                structured_epochs: *whole
                geometry: *flag
              embedding: *count
              ridge: *positive
              margin: *not_negative
          else:
            additionalProperties: false
            properties:
              <<: *training_keys
              width: *count
              context: *flag
              merging: *flag
              refinement: *flag

  retrieval:
    type: object
    additionalProperties: false
    properties:
      seeds: *seeds
      matchers:
        type: array
        minItems: 1
        uniqueItems: true
        items: {enum: [cca, sm, c3a, mva, bitr, zero_shot, posterior]}
      rerankers:
        type: array
        uniqueItems: true
        items: {enum: [none, cross_specificity, label_control, predicted_labels, class_evidence]}
      folds: {type: integer, minimum: 2}
      grids:
        type: object
        additionalProperties: false
        properties:
          cca: &spectral_grid
            type: object
            additionalProperties: false
            properties:
              ridge: &numbers {type: array, minItems: 1, items: *not_negative}
              components: {type: array, minItems: 1, items: *count}
              power: *numbers
          c3a: *spectral_grid
          mva: *spectral_grid
          sm:
            type: object
            additionalProperties: false
            properties:
              image_c: &positives {type: array, minItems: 1, items: *positive}
              text_c: *positives
          bitr:
            type: object
            additionalProperties: false
            properties:
              c: *positives
              loss: {type: array, minItems: 1, items: {enum: [manhattan, euclidean, cosine]}}
              components: {type: array, minItems: 1, items: {type: [integer, "null"], minimum: 1}}
              ridge: *numbers
          posterior:
            type: object
            additionalProperties: false
            properties: {mix: *numbers, power: *numbers}
      specificity_c: *positives
      extra_captions: {type: [integer, "null"], minimum: 0}
      image_specificity: {enum: [true, false, if_installed]}
      wordnet: *optional_path
      human_study:
        type: [object, "null"]
        additionalProperties: false
        properties:
          dataset: *name
          features: *name
          ratings: {type: array, uniqueItems: true, items: *path}

  localization:
    type: object
    additionalProperties: false
    properties:
      solver: {enum: [exact, lp_search, cvxpy_model]}
      top_k: *count
      lambdas: *numbers
      grouping: {enum: [none, annotated_chains]}
      corenlp: *optional_path
      ablations:
        type: object
        additionalProperties:
          type: [object, "null"]
          propertyNames: {pattern: "^(?!main$|no_relations$)[a-z0-9_]+$"}
          additionalProperties: {type: object}
      checkpoint_every: *count

  downloads:
    type: object
    propertyNames: {pattern: "^[\\w-]+/[\\w-][\\w.-]*$"}
    additionalProperties:
      type: object
      additionalProperties: false
      required: [urls]
      properties:
        urls: {type: array, minItems: 1, items: {type: string, pattern: "^(https?|file):"}}
        sha256: {type: [string, "null"], pattern: "^[0-9a-f]{64}$"}
        notice: {type: [string, "null"]}
