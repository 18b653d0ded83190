openapi: 3.1.0
info: { title: CRM, version: 1.0.0 }
paths:
  /tenants/{tenant}/customers/{customer}:
    get:
      operationId: getCustomer
      summary: Finds a customer.
      parameters:
        - { name: tenant, in: path, required: true, schema: { type: string } }
        - { name: customer, in: path, required: true, schema: { type: string } }
      responses:
        "200": { description: The customer. }
        "404": { description: There is no such customer. }
