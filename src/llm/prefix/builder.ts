import { checkOption, checkOptions } from '../../base/options.ts'
import { isObject } from '../providers/json.ts'

type Schema = Record<string, unknown>

export interface PromptTool {
  readonly name: string
  readonly description?: string | undefined
  /** A JSON Schema of an object. */
  readonly parameters?: Readonly<Schema> | undefined
}

/** The parts that are the same on every call. */
export interface PromptDefinition {
  readonly instructions: string
  readonly tools?: readonly PromptTool[] | undefined
  /** A JSON Schema for the answer. */
  readonly output?: Readonly<Schema> | undefined
}

/** The parts that change, from the least often to the most. */
export interface PromptParts<Message> {
  readonly model: string
  /** Text that is the same for all calls of one tenant, such as its policies. */
  readonly material?: string | readonly string[] | undefined
  /** In the provider's own format and passed on as it is, so reasoning and its signatures survive. */
  readonly history?: readonly Message[] | undefined
  /** What is new in this call, the date and ids included. It becomes the last user message. */
  readonly input?: string | readonly string[] | undefined
}

const DEEPEST_SCHEMA = 100

/**
 * Fixes the stable parts of a prompt, and gives a function for each API that makes a request for its SDK. The parts
 * come in order of how seldom they change, and equal parts give equal bytes. Markers are left to `planPrefix`.
 */
export function definePrompt(definition: PromptDefinition) {
  checkOptions(definition, ['instructions', 'tools', 'output'], 'definePrompt')
  const { instructions } = definition
  checkOption(isText(instructions), 'instructions', 'text that is not empty')
  checkOption(definition.output === undefined || isObject(definition.output), 'output', 'a JSON Schema')
  const fixed = { tools: toolsOf(definition.tools ?? []), output: definition.output && inFixedOrder(definition.output) }

  function gather<Message>(parts: PromptParts<Message>) {
    checkOptions(parts, ['model', 'material', 'history', 'input'], 'A prompt')
    const { model, history = [] } = parts
    checkOption(isText(model), 'model', "a model's name")
    checkOption(Array.isArray(parts.history ?? []), 'history', 'a list of messages')
    const input = textsOf(parts.input, 'input')
    checkOption(input.length + history.length > 0, 'input', 'given when there is no history')
    // Copied, so that editing one request cannot change the next.
    const { tools, output } = structuredClone(fixed)
    return { model, tools, output, system: [instructions, ...textsOf(parts.material, 'material')], history, input }
  }
  const blocks = <const Type>(type: Type, texts: string[]) => texts.map((text) => ({ type, text }))
  const asUser = <Block>(content: Block[]) => (content.length > 0 ? [{ role: 'user' as const, content }] : [])

  return {
    /** For `openai.chat.completions.create`. */
    chat<Message = never>(parts: PromptParts<Message>) {
      const { model, tools, output, system, history, input } = gather(parts)
      return {
        model,
        ...(tools && { tools: tools.map((tool) => ({ type: 'function' as const, function: tool })) }),
        ...(output && {
          response_format: { type: 'json_schema' as const, json_schema: { name: 'output', schema: output } },
        }),
        messages: [
          { role: 'system' as const, content: blocks('text', system) },
          ...history,
          ...asUser(blocks('text', input)),
        ],
      }
    },

    /** For `openai.responses.create`. The instructions go into `input`, because `instructions` takes no marker. */
    responses<Message = never>(parts: PromptParts<Message>) {
      const { model, tools, output, system, history, input } = gather(parts)
      const opening = { role: 'developer' as const, content: blocks('input_text', system) }
      return {
        model,
        ...(tools && { tools: tools.map((tool) => ({ type: 'function' as const, ...tool, strict: false })) }),
        ...(output && {
          text: { format: { type: 'json_schema' as const, name: 'output', schema: output, strict: false } },
        }),
        input: [opening, ...history, ...asUser(blocks('input_text', input))],
      }
    },

    /** For `anthropic.messages.create`, which also needs `max_tokens`. */
    anthropic<Message = never>(parts: PromptParts<Message>) {
      const { model, tools, output, system, history, input } = gather(parts)
      return {
        model,
        ...(tools && { tools: tools.map(({ parameters, ...tool }) => ({ ...tool, input_schema: parameters })) }),
        ...(output && { output_config: { format: { type: 'json_schema' as const, schema: output } } }),
        system: blocks('text', system),
        messages: [...history, ...asUser(blocks('text', input))],
      }
    },

    /** For `models.generateContent` of Google's SDK. */
    gemini<Message = never>(parts: PromptParts<Message>) {
      const { model, tools, output, system, history, input } = gather(parts)
      const functionDeclarations = tools?.map(({ parameters, ...tool }) => ({
        ...tool,
        parametersJsonSchema: parameters,
      }))
      return {
        model,
        config: {
          ...(functionDeclarations && { tools: [{ functionDeclarations }] }),
          ...(output && { responseMimeType: 'application/json', responseJsonSchema: output }),
          systemInstruction: { parts: system.map((text) => ({ text })) },
        },
        contents: [...history, ...(input.length > 0 ? [{ role: 'user', parts: input.map((text) => ({ text })) }] : [])],
      }
    },
  }
}

export type Prompt = ReturnType<typeof definePrompt>

const isText = (value: unknown): value is string => typeof value === 'string' && /\S/.test(value)

/** Empty text is left out, since Anthropic refuses it. */
function textsOf(given: string | readonly string[] | undefined, option: string): string[] {
  const texts: unknown[] = [given ?? []].flat()
  checkOption(
    texts.every((text) => typeof text === 'string'),
    option,
    'text, or a list of texts',
  )
  return texts.filter(isText)
}

function toolsOf(given: readonly PromptTool[]) {
  checkOption(Array.isArray(given), 'tools', 'a list of { name, description, parameters }')
  const tools = given.map((tool: PromptTool) => {
    checkOptions(tool, ['name', 'description', 'parameters'], 'A tool')
    const { name, description, parameters = { properties: {} } } = tool
    checkOption(isText(name), "A tool's name", 'text that is not empty')
    checkOption(
      isObject(parameters) && (parameters.type ?? 'object') === 'object',
      "A tool's parameters",
      'the JSON Schema of an object',
    )
    return {
      name,
      ...(description && { description }),
      parameters: inFixedOrder({ ...parameters, type: 'object' as const }),
    }
  })
  checkOption(new Set(tools.map((tool) => tool.name)).size === tools.length, "Each tool's name", 'its own')
  return tools.length > 0 ? tools.sort((a, b) => (a.name < b.name ? -1 : 1)) : undefined
}

/** Sorts a schema's keywords. The order of its `properties` stays, because the model writes them in that order. */
function inFixedOrder<T>(value: T, keepsOrder = false, depth = 0): T {
  const isData = typeof value !== 'function' && depth < DEEPEST_SCHEMA
  checkOption(isData, 'A schema', 'plain JSON with no cycle; convert a Zod schema with z.toJSONSchema')
  if (Array.isArray(value)) return value.map((member) => inFixedOrder(member, false, depth + 1)) as T
  if (!isObject(value)) return value
  const names = keepsOrder ? Object.keys(value) : Object.keys(value).sort()
  const member = (name: string) => inFixedOrder(value[name], !keepsOrder && name === 'properties', depth + 1)
  return Object.fromEntries(names.map((name) => [name, member(name)])) as T
}
