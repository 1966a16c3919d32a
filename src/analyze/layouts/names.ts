import { SameworldError } from '../../base/errors.ts'
import { isObject, type JsonObject } from '../../llm/providers/json.ts'
import { CHOOSABLE, type Choosable, type Options } from '../options.ts'
import { parseExactly } from '../read/record.ts'

/** The usual names of each field, best first. LiteLLM's, Helicone's and Mooncake's are among them. */
const USUAL = {
  /** All that a record has of these are keyed, together with its settings. */
  input:
    'messages contents prompt input query question inputs user_prompt user_input user_query user_message user_question ' +
    'prompt_text input_text query_text question_text search_query search_term instruction utterance arguments args',
  /** Taken only from a log that has nothing better, since a logger's own lines have these too. */
  vagueInput: 'q text content message search keyword keywords term key',
  setting:
    'model request_model model_name system system_prompt system_instruction instructions context documents history ' +
    'temperature top_p top_k max_tokens max_completion_tokens max_output_tokens seed n stop stop_sequences stream ' +
    'stream_options frequency_penalty presence_penalty logit_bias logprobs top_logprobs tools tool_choice functions ' +
    'function_call parallel_tool_calls response_format reasoning reasoning_effort thinking verbosity output_config ' +
    'modalities audio prediction web_search_options previous_response_id dimensions encoding_format generationConfig ' +
    'safetySettings toolConfig model_parameters parameters params settings options filter filters prompt_version ' +
    'model_id deployment chat_history conversation_history system_message contexts retrieved_context chunks template ' +
    'prompt_template variables image images image_url attachments locale language',
  body: 'proxy_server_request request_body body request payload req',
  blocks: 'hash_ids',
  tenant:
    'tenant tenant_id team_id user_api_key_team_id organization_id org_id user_api_key_org_id organization org ' +
    'customer_id customer workspace_id workspace account_id account team',
  user: 'user_id end_user user request_user_id user_api_key_user_id username principal',
  task: 'task task_name call_site site operation feature endpoint route tool tool_name function_name',
  time: 'start_time started_at request_created_at timestamp timestamp_ms ts time datetime created_at created date',
  end: 'end_time ended_at finished_at response_created_at',
  duration: 'duration_ms latency_ms elapsed_ms delay_ms response_time_ms',
  seconds: 'duration_s duration_seconds latency_s latency_seconds elapsed_s elapsed_seconds',
  output: 'response_body response output answer completion result reply output_text',
  cost: 'cost_usd response_cost spend total_cost cost usd',
  inputTokens: 'prompt_tokens input_tokens input_length',
  outputTokens: 'completion_tokens output_tokens output_length',
  url: 'target_url request_path url path',
  status: 'response_status status_code status',
  error: 'error error_str',
  cached: 'cache_hit',
  /** Objects whose members are looked through as well. */
  nest: 'metadata meta usage attributes properties request_properties extra fields data kwargs json_payload log',
}

export type Role = keyof typeof USUAL

export interface Field {
  readonly role: Role
  /** The provider's spelling. */
  readonly name: string
  readonly rank: number
  /** The role's number. */
  readonly slot: number
}

const MOST_NAMES = 5000

/** `User ID`, `userId` and `user_id` are one name. */
export const plainName = (name: string) =>
  name
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[^\p{L}\p{N}]/gu, '')

const FIELDS = new Map(
  Object.entries(USUAL).flatMap(([role, names], slot) =>
    names.split(' ').map((name, rank): [string, Field] => [plainName(name), { role: role as Role, name, rank, slot }]),
  ),
)

/** What each field of a log is for: by its name, or as the flags say. */
export class FieldNames {
  private readonly options: Options
  private readonly known = new Map<string, Field | null>()
  private readonly ignored: Set<string>
  private readonly unseen: Map<string, string>

  constructor(options: Options) {
    this.options = options
    this.ignored = new Set(options.ignore?.map(plainName))
    const flags = [...CHOOSABLE, 'input' as const]
    this.unseen = new Map(flags.flatMap((flag) => [options[flag] ?? []].flat().map((path) => [path, flag] as const)))
  }

  of(key: string): Field | null {
    let field = this.known.get(key)
    if (field === undefined) {
      field = this.ignored.has(plainName(key)) ? null : (FIELDS.get(plainName(key)) ?? null)
      if (this.known.size < MOST_NAMES) this.known.set(key, field)
    }
    return field
  }

  /** Whether a column of this name would hold the input. */
  isInput(key: string): boolean {
    const { input } = this.options
    if (!input) return ['input', 'vagueInput', 'body', 'blocks'].includes(this.of(key)?.role ?? '')
    return input.some((path) => path === '.' || [path, ...path.split('.', 1)].map(plainName).includes(plainName(key)))
  }

  /** The value that a flag names in one of `holders`, or `usual` if the flag was not given. */
  chosen(flag: Choosable, usual: unknown, ...holders: unknown[]): unknown {
    const path = this.options[flag]
    return path === undefined ? usual : this.at(path, holders)
  }

  at(path: string, holders: unknown[]): unknown {
    for (const holder of holders) {
      const value = path === '.' ? holder : follow(holder, path)
      if (value === undefined) continue
      if (this.unseen.size > 0) this.unseen.delete(path)
      return value
    }
    return undefined
  }

  /** A misspelt --tenant would silently report the shared hit rate. */
  checkAllFound(fields: string[]): void {
    for (const [path, flag] of this.unseen) {
      const have = fields.length > 0 ? ` The log has: ${fields.join(', ')}.` : ''
      throw new SameworldError('invalid_log', `No record has the field ${path}, which --${flag} names.${have}`)
    }
  }
}

/** A name with dots may be one name, as in span attributes, or a path, also into JSON held as text. */
function follow(holder: unknown, path: string): unknown {
  const value = unwrapJson(holder)
  if (typeof value !== 'object' || value === null) return undefined
  const whole = member(value as JsonObject, path)
  if (whole !== undefined) return whole
  for (let dot = path.indexOf('.'); dot > 0; dot = path.indexOf('.', dot + 1)) {
    const found = follow(member(value as JsonObject, path.slice(0, dot)), path.slice(dot + 1))
    if (found !== undefined) return found
  }
  return undefined
}

const plainNames = new Map<string, string>()

/** `plainName` for the names of members, of which a log has few. */
export function plainKey(name: string): string {
  const plain = plainNames.get(name) ?? plainName(name)
  if (plainNames.size < MOST_NAMES) plainNames.set(name, plain)
  return plain
}

function member(object: JsonObject, name: string): unknown {
  if (Object.hasOwn(object, name)) return object[name]
  const wanted = plainKey(name)
  const key = isObject(object) ? Object.keys(object).find((each) => plainKey(each) === wanted) : undefined
  return key === undefined ? undefined : object[key]
}

/** Exports often hold an object or a list as JSON text. */
export function unwrapJson(value: unknown): unknown {
  if (typeof value !== 'string' || !/^\s*(\{\s*["}]|\[\s*[[{"\]\d-]).*[\]}]\s*$/s.test(value)) return value
  return parseExactly(value) ?? value
}
