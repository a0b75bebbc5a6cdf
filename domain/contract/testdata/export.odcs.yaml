apiVersion: v3.1.0
kind: DataContract
id: c
name: c
version: "1"
status: active
schema:
  - name: c
    logicalType: object
    physicalType: table
    properties:
      - name: id
        logicalType: integer
        physicalType: uint64
        required: true
        primaryKey: true
        primaryKeyPosition: 1
        logicalTypeOptions:
          format: u64
          minimum: 1
          maximum: 18446744073709551615
      - name: tier
        logicalType: string
        physicalType: string
        logicalTypeOptions:
          pattern: "."
          maxLength: 8
        quality:
          - type: library
            metric: invalidValues
            arguments:
              validValues:
                - "1"
                - "<b>"
            mustBe: 0
        customProperties:
          - property: holonomyEncrypt
            value: true
      - name: at
        logicalType: timestamp
        physicalType: timestamp_us
        logicalTypeOptions:
          timezone: true
          defaultTimezone: "Asia/Tokyo"
          minimum: "2020-01-01"
      - name: s
        logicalType: object
        physicalType: struct
        tags:
          - pii
        customProperties:
          - property: holonomyKeyId
            value: outer
        properties:
          - name: l
            logicalType: array
            physicalType: list
            items:
              logicalType: number
              physicalType: "decimal(9,2)"
              tags:
                - x
              customProperties:
                - property: holonomyKeyId
                  value: inner
          - name: m
            logicalType: object
            physicalType: map
            properties:
              - name: key
                logicalType: string
                physicalType: string
                required: true
              - name: value
                logicalType: string
                physicalType: "null"
    quality:
      - type: library
        metric: rowCount
        mustBeGreaterOrEqualTo: 1
customProperties:
  - property: holonomyTarget
    value: "s3://lake/c/"
