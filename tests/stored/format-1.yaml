# A gallery file with every key of format 1. It and its study file must open, unchanged, in every release.
title: Stored
description: Kept **as it is**.
model: google/bert_uncased_L-2_H-128_A-2
revision: 30b0a37ccaaa32f332884b96992754e246e48c5f
top_k: 2
knockout: all
study: format-1.study.json
sentences:
  - She lost her [MASK].
  - id: bees
    text: The hat was lost.
    pair: Bees hummed in the [MASK].
    tags: [garden]
    expect: [hive]
    knockout: top
    notes:
      L1H1: The short form.
      L1H2:
        - title: The long form
          note: With claims.
          links:
            - bees -> hummed
        - pattern: sep
heads:
  L2H1:
    relation: det
    examples:
      bees: hat -> lost
