// Runs one case for each request.
import { SameworldAuthority as Authority } from 'sameworld/cloudflare'
import { workerCases } from './worker-cases.ts'

/** Also lets a case ring the alarm early, and see what is left. */
export class SameworldAuthority extends Authority {
  readonly #storage: any

  constructor(state) {
    super(state)
    this.#storage = state.storage
  }

  override async fetch(request) {
    if (request.method === 'POST') return super.fetch(request)
    const alarm = await this.#storage.getAlarm()
    await this.alarm()
    return Response.json({ alarm, left: this.#storage.sql.exec('SELECT name FROM records').toArray() })
  }
}

export default {
  async fetch(request, env) {
    const { group, name } = await request.json()
    const { run } = workerCases(env)[group].find((each) => each.name === name)
    return new Response(
      await run().then(
        () => 'passed',
        (error) => error.stack,
      ),
    )
  },
}
