# A gallery whose study file is of format 2. Both must open, unchanged, in every release.
model: google/bert_uncased_L-2_H-128_A-2
revision: 30b0a37ccaaa32f332884b96992754e246e48c5f
study: format-2.study.json
sentences:
  - id: hat
    text: She found the old hat.
heads:
  L1H2:
    - classes: determiner -> noun
    - pattern: same
  L2H1:
    relation: object
    examples:
      hat: the <-> hat
