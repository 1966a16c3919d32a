// The shrunk schedule of each fault that the engine once had. The model judges them like any other.
import type { CallMove, Schedule } from './schedule.ts'

const call = (as: string, task: string, more: Partial<CallMove> = {}): CallMove => ({
  do: 'call',
  cache: 0,
  as,
  task,
  inputs: [0],
  ...more,
})

export const regressions: Record<string, Schedule> = {
  'a joiner gets no relayed chunk of a nested stream whose label it lacks': {
    world: {
      caches: [0],
      visibility: 'local',
      tasks: [
        { name: 'a', kind: 'stream', children: ['b'], lateChildren: true },
        { name: 'b', kind: 'stream', label: 'early' },
      ],
    },
    moves: [{ do: 'toggle', principal: 'A2', right: 'secret' }, call('A1', 'a'), call('A2', 'a')],
  },
  "a joiner gets no chunk made from a nested task's old version": {
    world: {
      caches: [0],
      visibility: 'local',
      tasks: [
        { name: 'a', kind: 'stream', children: ['b'] },
        { name: 'b', kind: 'derived', perTenant: true },
      ],
    },
    moves: [call('A1', 'a'), { do: 'retune', tenant: 'A' }, call('A1', 'a')],
  },
  'a flight that fails while it takes its lease does not keep the lease': {
    world: {
      caches: [0, 1],
      visibility: 'immediate',
      slowAuthority: true,
      tasks: [{ name: 'a', kind: 'derived', label: 'late' }],
    },
    moves: [
      call('A1', 'a', { cache: 1 }),
      call('A1', 'a', { cache: 1 }),
      call('A1', 'a'),
      { do: 'run', hold: 'p1 authority.create reply' },
      { do: 'break authorize' },
    ],
  },
  'a stale hit on a batch task, asked for one input, is refreshed': {
    world: { caches: [0], visibility: 'local', tasks: [{ name: 'a', kind: 'batch', ttl: 100, staleFor: 200 }] },
    moves: [call('A1', 'a'), { do: 'run' }, { do: 'wait', ms: 110 }, call('A1', 'a')],
  },
  'two caches on one store object compute once, when one lands while the other waits for its clock': {
    world: { caches: [0, 0], visibility: 'local', slowAuthority: true, tasks: [{ name: 'a', kind: 'derived' }] },
    moves: [call('A1', 'a', { cache: 1 }), { do: 'run', hold: 'compute' }, call('A1', 'a')],
  },
  "a clock read that overlaps a cache's own invalidation does not hide it from maxLag": {
    world: {
      caches: [0],
      visibility: 'local',
      slowAuthority: true,
      tasks: [{ name: 'a', kind: 'derived', maxLag: 100 }],
    },
    moves: [
      call('A1', 'a'),
      { do: 'run' },
      call('A1', 'a'),
      { do: 'invalidate', cache: 0, as: 'A1', target: { all: true } },
      { do: 'run', hold: 'clock reply' },
      { do: 'run' },
      call('A1', 'a'),
    ],
  },
  "the operator's invalidation ends its own cache's maxLag, also for a tenant with no clock": {
    world: { caches: [0, 1], visibility: 'immediate', tasks: [{ name: 'a', kind: 'derived', maxLag: 100 }] },
    moves: [
      call('A1', 'a'),
      { do: 'run' },
      call('A1', 'a'),
      { do: 'erase', cache: 1, tenant: 'A' },
      { do: 'invalidate', cache: 0, target: { all: true } },
      call('A1', 'a'),
    ],
  },
  "a stream's joiner reads to the end when the authority fails and the process's time is behind": {
    world: { caches: [0], visibility: 'local', skew: -86_400_000, tasks: [{ name: 'a', kind: 'stream', ttl: 100 }] },
    moves: [call('A1', 'a'), call('A1', 'a'), { do: 'break', process: 0, role: 'authority', how: 'fail', calls: 99 }],
  },
  'a joiner shares the timeout of a stream whose nested call was still running': {
    world: {
      caches: [0],
      visibility: 'immediate',
      tasks: [
        { name: 'a', kind: 'stream', children: ['b'], lateChildren: true, quick: true, timeout: 50 },
        { name: 'b', kind: 'derived' },
      ],
    },
    moves: [call('A1', 'a'), call('A1', 'a'), { do: 'run', hold: 'compute' }, { do: 'wait', ms: 60 }],
  },
  "a stream's joiner reads on when the store fails an artifact under it": {
    world: {
      caches: [0],
      visibility: 'immediate',
      tasks: [{ name: 'a', kind: 'stream', lateChildren: true, raw: true }],
    },
    moves: [
      call('A2', 'a'),
      { do: 'break', process: 0, role: 'authority', how: 'fail', after: 6, calls: 4 },
      call('A1', 'a'),
    ],
  },
  'a decision starts again when a stream that it only skimmed was invalidated': {
    world: {
      caches: [0],
      visibility: 'eventual',
      tasks: [
        { name: 'a', kind: 'decision', children: ['b'], skims: true },
        { name: 'b', kind: 'stream', children: ['c'] },
        { name: 'c', kind: 'derived', children: ['d'] },
        { name: 'd', kind: 'derived' },
      ],
    },
    moves: [call('A2', 'a'), { do: 'invalidate', cache: 0, as: 'A1', target: { task: 'd' } }],
  },
  'a decision starts again when a stream that it only skimmed had yet to name what was invalidated': {
    world: {
      caches: [0],
      visibility: 'local',
      tasks: [
        { name: 'a', kind: 'decision', children: ['b'], skims: true },
        { name: 'b', kind: 'stream', entity: 'late' },
      ],
    },
    moves: [call('A2', 'a'), { do: 'invalidate', cache: 0, as: 'A1', target: { entity: 'e0' } }],
  },
}
