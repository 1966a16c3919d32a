export interface ChatRequest {
  model: string
  temperature: number
  messages: { role: string; content: string }[]
}

/** Distinct requests as JSON text, the same on every run. */
export interface Workload {
  name: string
  bodies: string[]
}

const LATIN =
  `the order was shipped from our warehouse on Monday and should arrive within three working days please check
  whether customer invoice refund policy applies to this item summarise following document answer question using only
  context below account payment delivery address contract terms`.split(/\s+/)
const NON_LATIN = `注文 倉庫 から 発送 されました 返金 规定 客户 发票 请 确认 заказ отправлен склада возврат договор
  الطلب الفاتورة العميل 주문 배송 환불 ऑर्डर भुगतान`.split(/\s+/)

/** Numbers in [0, 1) from a linear congruential generator. */
export function seeded(seed: number): () => number {
  let state = seed
  return () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0
    return state / 2 ** 32
  }
}

export function prose(random: () => number, length: number, words = LATIN): string {
  let text = ''
  while (text.length < length) text += words[Math.floor(random() * words.length)] + (random() < 0.02 ? '.\n' : ' ')
  return text.slice(0, length)
}

function body(contents: string[]): string {
  const role = (i: number) => (i === 0 ? 'system' : i % 2 ? 'user' : 'assistant')
  const messages = contents.map((content, i) => ({ role: role(i), content }))
  return JSON.stringify({ model: 'gpt-5.6', temperature: 0, messages } satisfies ChatRequest)
}

/** Requests of about `size` characters with one system prompt: 2 messages at 300 B, 6 at 4 KB, 24 at 64 KB. */
export function chatRequests(size: number, count: number, words = LATIN): string[] {
  const random = seeded(size)
  const messages = 2 * Math.max(1, Math.round(Math.sqrt(size) / 22))
  const each = (size - 50) / messages - 32
  const system = prose(random, each, words)
  const turn = () => prose(random, each * (0.75 + random() / 2), words)
  return Array.from({ length: count }, () => body([system, ...Array.from({ length: messages - 1 }, turn)]))
}

/** Prompts of one length from one template, which differ only in a number in the middle or near the end. */
export function templatedPrompts(size: number, count: number): string[] {
  const random = seeded(1)
  const [system, before, after] = [size / 4, size * 0.35, size * 0.35].map((length) => prose(random, length))
  return Array.from({ length: count }, (_, i) => {
    const [order, item] = i % 2 ? [100_000 + i, 100_000] : [100_000, 100_000 + i]
    return body([`${system}`, `${before} Order ${order}. ${after} Item ${item}. Answer briefly.`])
  })
}

/** Every length of each conversation, all with one system prompt. */
export function growingConversations(conversations: number, turns: number): string[] {
  const random = seeded(2)
  const system = prose(random, 2000)
  return Array.from({ length: conversations }).flatMap(() => {
    const said = Array.from({ length: 2 * turns }, (_, i) => prose(random, (i % 2 ? 800 : 200) * (0.5 + random())))
    return Array.from({ length: turns }, (_, turn) => body([system, ...said.slice(0, 2 * turn + 1)]))
  })
}

export const workloads = {
  small: () => ({ name: '300 B', bodies: chatRequests(300, 1000) }),
  medium: () => ({ name: '4 KB', bodies: chatRequests(4096, 1000) }),
  large: () => ({ name: '64 KB', bodies: chatRequests(65_536, 200) }),
  templated: () => ({ name: 'templated prompts', bodies: templatedPrompts(4096, 1000) }),
  growing: () => ({ name: 'growing conversations', bodies: growingConversations(25, 20) }),
  nonLatin: () => ({ name: 'non-Latin text', bodies: chatRequests(4096, 1000, NON_LATIN) }),
} satisfies Record<string, () => Workload>

/** The `input` of a benchmark case: each request in turn, freshly parsed, as a server would have it. */
export function freshly({ bodies }: Workload): (index: number) => ChatRequest {
  return (index) => JSON.parse(bodies[index % bodies.length] as string)
}

/** A chat completion of about 2 KB. */
export function chatResponse(seed = 0) {
  const message = { role: 'assistant', content: prose(seeded(seed), 1750), refusal: null }
  return {
    id: `chatcmpl-${String(seed).padStart(24, '0')}`,
    object: 'chat.completion',
    created: 1_790_000_000,
    model: 'gpt-5.6',
    choices: [{ index: 0, message, finish_reason: 'stop' }],
    usage: { prompt_tokens: 1024, completion_tokens: 380, total_tokens: 1404 },
  }
}

export type ChatResponse = ReturnType<typeof chatResponse>
