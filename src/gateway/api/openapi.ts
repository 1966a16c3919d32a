import { z } from 'zod'
import type { Operation } from './operation.ts'
import { failure } from './shapes.ts'

function schemaOf(type: z.ZodType) {
  const { $schema, ...schema } = z.toJSONSchema(type, { io: 'input' })
  return schema
}

const json = (schema: object) => ({ content: { 'application/json': { schema } } })

function describe({ id, path, summary, operatorOnly, query, body, reply }: Operation): object {
  const { properties = {}, required = [] } = schemaOf(query)
  return {
    operationId: id,
    summary: operatorOnly ? `${summary} For the operator.` : summary,
    parameters: Object.entries(properties).map(([name, schema]) => ({
      name,
      in: path.endsWith(`:${name}`) ? 'path' : 'query',
      required: required.includes(name),
      schema,
    })),
    requestBody: body && { required: true, ...json(schemaOf(body)) },
    responses: {
      200: { description: 'Done.', ...json(schemaOf(reply)) },
      default: { description: 'Refused or failed.', ...json(schemaOf(failure)) },
    },
  }
}

export function openApiOf(operations: readonly Operation[]): object {
  const bearer = "The operator's token, a tenant's token, or a provider key that has been used through the gateway."
  return {
    openapi: '3.1.0',
    info: { title: 'sameworld', version: '1', description: 'Times are milliseconds since 1970. Money is US dollars.' },
    security: [{ bearer: [] }],
    components: { securitySchemes: { bearer: { type: 'http', scheme: 'bearer', description: bearer } } },
    paths: Object.fromEntries(
      operations.map((each) => [
        `/api${each.path.replace(/:(\w+)/, '{$1}')}`,
        { [each.body ? 'post' : 'get']: describe(each) },
      ]),
    ),
  }
}
