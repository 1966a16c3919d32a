import { isObject, type JsonObject } from '../providers/json.ts'
import { type Path, type PromptRequest, promptField, valueAt } from './request.ts'
import type { PrefixRules, Section } from './rules.ts'

/** One piece of a request, as the provider sees it. */
export interface Part {
  readonly section: Section
  /** Who speaks. `setting` for a field that breaks the prefix, and `tools` for a tool's definition. */
  readonly role: string
  readonly path: Path
  readonly value: unknown
  /** Whether the API takes a marker here. */
  readonly markable: boolean
  /** For the first part of a message: the message's other fields, such as a name or tool calls. */
  readonly opens?: JsonObject | undefined
}

const OPENAI_MARKABLE = ['text', 'image_url', 'input_audio', 'file', 'input_text', 'input_image', 'input_file']
const ANTHROPIC_MARKABLE = ['text', 'image', 'document', 'search_result', 'tool_use', 'tool_result', 'container_upload']
const NO_FIELDS: JsonObject = {}

export const isInstruction = (role: unknown) => role === 'system' || role === 'developer'
export const isToolResult = (part: Part | undefined) =>
  part?.role === 'tool' ||
  (isObject(part?.value) && (part.value.type === 'tool_result' || 'functionResponse' in part.value))
export const isReply = (role: unknown) => role === 'assistant' || role === 'model'

/** Lists a request's parts in the order in which the provider renders them, whatever their order in the body. */
export function partsOf({ body, api, model }: PromptRequest, rules: PrefixRules): Part[] {
  const parts: Part[] = []
  // Google's SDK takes under `config` what the wire format has at the top.
  const top: Path = api === 'generate' && isObject(body.config) ? ['config'] : []

  const addSetting = (section: Section, path: Path, value: unknown) => {
    if (value != null) parts.push({ section, role: 'setting', path, value, markable: false })
  }
  const addTool = (path: Path, value: unknown, markable: boolean) => {
    parts.push({ section: 'tools', role: 'tools', path, value, markable })
  }
  const addSettings = (section: Section) => {
    for (const field of rules.breaks[section] ?? []) {
      const path = [...top, ...field.split('.')]
      addSetting(section, path, valueAt(body, path))
    }
  }

  function takesMarker(value: unknown, role: string): boolean {
    if (api === 'generate' || (api !== 'messages' && isReply(role))) return false
    // Anthropic refuses a marker on empty text.
    const text = isObject(value) ? value.text : value
    if (typeof text === 'string' && !/\S/.test(text)) return false
    if (!isObject(value)) return typeof value === 'string'
    return (api === 'messages' ? ANTHROPIC_MARKABLE : OPENAI_MARKABLE).includes(value.type as string)
  }

  function addContent(section: Section, role: string, path: Path, content: unknown, opens: JsonObject, open = true) {
    if (!Array.isArray(content) || content.length === 0) {
      const markable = open && typeof content === 'string' && takesMarker(content, role)
      parts.push({ section, role, path, value: content ?? '', markable, opens })
      return
    }
    content.forEach((value: unknown, index) => {
      const markable = open && isObject(value) && takesMarker(value, role)
      parts.push({ section, role, path: [...path, index], value, markable, opens: index === 0 ? opens : undefined })
    })
  }

  function addMessage(section: Section, path: Path, message: unknown, speaker = 'user') {
    if (!isObject(message))
      return addContent(section, speaker, path, message, NO_FIELDS, api === 'responses' && path.length === 1)
    const field = api === 'generate' ? 'parts' : 'output' in message ? 'output' : 'content'
    if (!(field in message)) {
      const role = api === 'generate' ? speaker : typeof message.role === 'string' ? message.role : 'assistant'
      return addContent(section, role, path, message, NO_FIELDS, false)
    }
    const { [field]: content, role: named, type, ...others } = message
    const role = typeof named === 'string' ? named : field === 'output' ? 'tool' : type ? 'assistant' : speaker
    // Other outputs, and Chat's old `function` role, must stay strings.
    const open = role !== 'function' && (field !== 'output' || type === 'function_call_output')
    addContent(section, role, [...path, field], content, others, open)
  }

  addSetting('tools', ['model'], model)
  addSettings('tools')
  for (const field of ['tools', 'functions']) {
    const tools = valueAt(body, [...top, field])
    if (!Array.isArray(tools)) continue
    tools.forEach((value: unknown, index) => {
      const declared = valueAt(value, ['functionDeclarations'])
      if (Array.isArray(declared)) {
        for (const [nth, one] of declared.entries())
          addTool([...top, field, index, 'functionDeclarations', nth], one, false)
        return
      }
      // A deferred tool is not in the prompt until it is found, and may not carry a marker.
      const markable = api === 'messages' && isObject(value) && !value.defer_loading
      addTool([...top, field, index], value, markable)
    })
  }

  addSettings('system')
  if (api === 'generate') {
    const path = [...top, 'system_instruction' in body ? 'system_instruction' : 'systemInstruction']
    if (valueAt(body, path)) addMessage('system', path, valueAt(body, path), 'system')
  } else if (api !== 'chat') {
    const field = api === 'messages' ? 'system' : 'instructions'
    if (body[field]) addContent('system', 'system', [field], body[field], NO_FIELDS, api === 'messages')
  }

  const field = promptField(api)
  const prompt = body[field]
  const messages: readonly unknown[] = Array.isArray(prompt) ? prompt : prompt == null ? [] : [prompt]
  let section: Section = 'system'
  messages.forEach((message, index) => {
    if (section === 'system' && !(isObject(message) && isInstruction(message.role))) {
      section = 'messages'
      addSettings(section)
    }
    addMessage(section, Array.isArray(prompt) ? [field, index] : [field], message)
  })
  return parts
}
