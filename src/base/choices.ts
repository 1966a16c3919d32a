/** The fixed lists from which types, option checks, the command, the API and the dashboard are all made. */

export const MODES = ['on', 'observe', 'replay', 'off'] as const
export const LAYERS = ['derived', 'retrieval', 'decision', 'stream'] as const
export const RUN_STATUSES = ['complete', 'partial', 'failed'] as const
export const VALIDITIES = ['valid', 'superseded', 'expired', 'invalidated'] as const
