# A run of its own, because new-from-rev would also narrow the linters in .golangci.yml.
version: "2"

run:
  build-tags: [integration]
  relative-path-mode: gomod

linters:
  default: none
  enable: [lll]
  settings:
    lll:
      line-length: 120
      tab-width: 4
  exclusions:
    generated: strict

issues:
  new-from-rev: 5ede0f31a4867b8af443335ff91c6aa91700d402
  max-issues-per-linter: 0
  max-same-issues: 0
