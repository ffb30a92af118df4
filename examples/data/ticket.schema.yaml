type: object
properties:
  product: {enum: [lamp, kettle, chair]}
  order_number: {type: integer, minimum: 1, maximum: 99999}
  wants: {enum: [refund, repair, delivery]}
required: [product, order_number, wants]
additionalProperties: false
