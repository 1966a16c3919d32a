// What this example uses of the runtime. In a project of your own, `wrangler types` writes this for you.
declare module 'cloudflare:workers' {
  import type { DurableObjectBinding, KvBinding, R2Binding } from 'sameworld/cloudflare'

  interface Documents {
    get(key: string): Promise<{ text(): Promise<string> } | null>
    put(key: string, text: string): Promise<unknown>
  }

  export const env: {
    AUTHORITY: DurableObjectBinding
    ENTRIES: KvBinding
    ARTIFACTS: Documents & R2Binding
    MODEL: string
    MODEL_URL: string
    MODEL_KEY: string
    TENANTS: string
  }
  export function waitUntil(work: Promise<unknown>): void
}
